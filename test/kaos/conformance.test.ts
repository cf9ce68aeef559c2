import { conformance } from './conformance/index.ts';
import { startLocal } from './support.ts';

conformance('LocalKaos', startLocal);

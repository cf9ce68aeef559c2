import { RemoteKaos } from 'kaos-sdk/kaos';
import { pageOrigin, startFixture } from '../support/fixture.ts';
import { conformance } from './conformance/index.ts';

conformance('RemoteKaos', async () => {
  const daemon = await startFixture('daemon', { origin: pageOrigin });
  const kaos = await RemoteKaos.connect({ url: daemon.ws, token: daemon.token });
  return { kaos, stop: () => kaos.close().finally(daemon.stop) };
});

import type { ModelProfile, ProfileTable } from './profile.ts';

export interface KimiProfile extends ModelProfile {
  refusesForcedTool?: boolean;
  /** System messages can load tools. */
  loadsTools?: boolean;
}

export const KIMI_PROFILES: ProfileTable<KimiProfile> = [
  [/\bk2[.p]5/, { thinks: 'optional' }],
  [/\bk2[.p]6/, { thinks: 'optional', refusesForcedTool: true }],
  [/\bk2[.p]7/, { thinks: 'always', refusesForcedTool: true }],
  [/\bk3/, { thinks: 'always', efforts: ['low', 'high', 'max'], loadsTools: true }],
];

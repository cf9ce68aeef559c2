export {
  createScriptedProvider,
  type ScriptedProvider,
  type ScriptedReply,
  type ScriptedRequest,
} from './scripted-provider.ts';

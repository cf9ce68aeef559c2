import { encodeJson } from '../protocol/frames.ts';
import type { ArgsOf, OperationName, ResultOf } from '../protocol/serving/operations.ts';
import type { Caller, CallOptions, Reply } from './caller.ts';

/** Makes one call of the operation table in a session. */
export function request<Name extends OperationName>(
  caller: Caller,
  op: Name,
  args: ArgsOf<Name>,
  options: CallOptions = {},
): Promise<Reply<ResultOf<Name>>> {
  return caller.call(encodeJson({ op, args }), options) as Promise<Reply<ResultOf<Name>>>;
}

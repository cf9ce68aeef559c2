export * from './agent/index.ts';
export * from './kaos/index.ts';
export * from './kosong/index.ts';

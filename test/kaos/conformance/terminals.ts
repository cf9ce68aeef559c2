import { expect } from 'vitest';
import { drain, drainText, failure, readUntil, send, untilGone } from './support.ts';

const pty = { cols: 80, rows: 24 };

export function terminalCases(it) {
  it('runs a program in a terminal that can be resized', async (kaos) => {
    expect(kaos.features.pty).toBe(true);
    const child = await kaos.spawn(['sh', '-c', 'stty size; read line; stty size; echo "got $line" >&2; exit 4'], {
      pty,
    });
    await readUntil(child.stdout, /24 80\r\n/);
    await child.resize(100, 30);
    await send(child, 'é\r');
    expect(await drainText(child.stdout)).toContain('30 100\r\ngot é\r\n');
    expect([await drainText(child.stderr), await child.wait()]).toEqual(['', 4]);
    await failure(kaos.spawn(['no-such-command'], { pty }), 'ENOENT');
  });

  it('interrupts at Ctrl-C', async (kaos) => {
    const child = await kaos.spawn(['sh', '-c', 'echo ready; exec sleep 300'], { pty });
    await readUntil(child.stdout, /ready/);
    await send(child, '\x03');
    expect([await child.wait(), child.exitSignal]).toEqual([-1, 'SIGINT']);
  });

  it("gives every byte of a quick program's output, however late it is read", async (kaos) => {
    for (let round = 0; round < 6; round++) {
      const child = await kaos.spawn(['head', '-c', '20480', '/dev/zero'], { pty });
      if (round % 2) await child.wait();
      expect(await drain(child.stdout)).toHaveLength(20_480);
    }
  });

  it("ends an interactive shell's jobs at an abort", async (kaos) => {
    const stop = new AbortController();
    const child = await kaos.spawn(['bash', '--norc', '-i'], { pty, env: { HISTFILE: '' }, signal: stop.signal });
    await send(child, 'sleep 300 & echo "job=$!."\r');
    const [, job] = /job=(\d+)\./.exec(await readUntil(child.stdout, /job=\d+\./))!;
    stop.abort();
    await child.wait();
    await untilGone(kaos, job);
  });
}

// Go programs, from their own tables. GO_COMMANDS can name more toolchains, separated by spaces.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { BUILD, WORKLOADS, test } from '../lib/harness.js';
import { recorded } from '../lib/stacks.js';

const HOT_LINE = fs.readFileSync(path.join(WORKLOADS, 'go/main.go'), 'utf8').split('\n').findIndex((line) => line.includes('the hot line')) + 1;
const MAIN = 'runtime.goexit;runtime.main;main.main';
const CALLBACK = 'call_back;innerGo;crosscall2;runtime.cgocallback;...;main.innerGo';
const INTO_C = 'main._Cfunc_enter_c;runtime.cgocall;runtime.asmcgocall;enter_c;burn_in_c';

function build(sandbox, go, flags, { cgo = false } = {}) {
  sandbox.run([go, 'build', '-o', sandbox.path('program'), ...flags, '.'], {
    cwd: path.join(WORKLOADS, 'go'),
    env: { CC: 'gcc', CGO_ENABLED: cgo ? '1' : '0', GOCACHE: path.join(BUILD, 'go-cache'), GOPATH: sandbox.path('go'),
      GOFLAGS: sandbox.run([go, 'help', 'build']).stdout.includes('-buildvcs') ? '-buildvcs=false' : '' },
  });
}

/** Before a file's table is in the kernel, a walk cannot reach a second stack. */
function record(sandbox, parts) {
  const stacks = recorded(sandbox, ['--', sandbox.path('program'), 'inlined', ...parts]);
  stacks.expect(0, 3, '[incomplete*');
  return stacks;
}

/** Nearly all samples that have `part` must have it in `chain`. */
function expectWithin(stacks, part, chain) {
  const all = stacks.count(part) - stacks.count(`[incomplete*;...;${part}`);
  assert.ok(all >= 3, `${all} samples in ${part}\n${stacks}`);
  assert.equal(stacks.count(chain), all, `samples in ${part} with ${chain}\n${stacks}`);
}

for (const go of ['go', ...process.env.GO_COMMANDS?.split(' ') ?? []]) {
  test(`${go}: a stripped program's stacks are exact, also across the runtime's switches`, ['bpf', go], (sandbox) => {
    build(sandbox, go, ['-ldflags=-s -w']);
    const stacks = record(sandbox, ['leaf', 'clock', 'callers', 'grow', 'signal', 'preempt', 'spawn']);

    stacks.expect(0, 0, '[program+*');
    expectWithin(stacks, 'main.withFrame', `${MAIN};main.callLeaves;main.withFrame`);
    expectWithin(stacks, 'main.readClock', `${MAIN};main.readClock`);
    stacks.expect(3, 20, `${MAIN};main.readClock;time.Now;...;*clock_gettime`);
    expectWithin(stacks, 'main.listCallers;...;runtime.callers.func1',
      `${MAIN};main.listCallers;runtime.Callers;runtime.callers;runtime.systemstack;runtime.callers.func1`);
    stacks.expect(3, 20, 'main.listCallers;...;runtime.callers.func1');
    expectWithin(stacks, 'syscall.rawVforkSyscall', `${MAIN};main.spawn;...;syscall.forkAndExecInChild1;...;syscall.rawVforkSyscall`);
    stacks.expect(3, 20, 'runtime.goexit;main.growStack.func1;...;main.descend;runtime.morestack;runtime.newstack;runtime.copystack');
    stacks.expect(0.1, 20, `${MAIN};main.signalSelf;syscall.Tgkill;...;runtime.sigreturn*;runtime.sigtramp`);
    stacks.expect(0, 0, 'runtime.morestack;...;runtime.morestack');
    stacks.expect(0, 0, '*;*;runtime.mcall;...;runtime.schedule');
  });

  for (const [name, flags] of [['its own tables', ['-ldflags=-s -w']], ['DWARF', []]]) {
    test(`${go}: inlined functions and lines, from ${name}`, ['bpf', go], (sandbox) => {
      build(sandbox, go, flags);
      record(sandbox, []).expect(30, 100, `${MAIN};main.priceBasket;main.addTax;main.roundCents`);
      const { rows, total } = sandbox.json(['report', '--by', 'line']);
      assert.ok(rows.find((row) => row.name.endsWith(`main.go:${HOT_LINE}`))?.self > 0.3 * total, JSON.stringify(rows));
    });
  }

  test(`${go}: a call that a signal handler fakes leads to the interrupted function`, ['bpf', go], (sandbox) => {
    build(sandbox, go, ['-ldflags=-s -w']);
    expectWithin(record(sandbox, ['fault']), 'main.callLeaves', `${MAIN};main.fault;main.load;runtime.sigpanic;...;main.callLeaves`);
  });

  test(`${go}: Go calls C, which calls Go`, ['bpf', go], (sandbox) => {
    build(sandbox, go, [], { cgo: true });
    const stacks = record(sandbox, ['c', 'callback', 'thread']);

    stacks.expect(10, 35, `${MAIN};main.callC;${INTO_C}`);
    stacks.expect(10, 35, `runtime.goexit;...;main.outerGo;main._Cfunc_call_back;runtime.cgocall;runtime.asmcgocall;${CALLBACK}`);
    stacks.expect(10, 35, `thread_main;${CALLBACK}`);
    stacks.expect(1, 35, `${CALLBACK};main.callC;${INTO_C}`);
    stacks.expect(0, 0, '*.abi0');
  });

  for (const [name, flags, cgo] of [
    ['position-independent', ['-buildmode=pie', '-ldflags=-s -w'], false],
    ['linked by lld', ['-buildmode=pie', '-ldflags=-s -w -linkmode=external -extldflags=-fuse-ld=lld'], true],
  ]) {
    test(`${go}: stripped and ${name}`, ['bpf', go, 'ld.lld'], (sandbox) => {
      build(sandbox, go, flags, { cgo });
      const stacks = record(sandbox, ['leaf', 'grow']);

      expectWithin(stacks, 'main.withFrame', `${MAIN};main.callLeaves;main.withFrame`);
      stacks.expect(5, 40, 'main.descend;runtime.morestack;runtime.newstack');
    });
  }
}

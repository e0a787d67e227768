// Each file in tests/workloads/stacks is a program whose true stacks are known.
import { FLAMEWELL, test } from '../lib/harness.js';
import { STACK_CASES, StackCase } from '../lib/stack-cases.js';
import { exported } from '../lib/stacks.js';

function addCase(file, extraFlags = '') {
  const each = new StackCase(file);
  const flags = `${each.said('flags').join(' ')} ${extraFlags}`;

  test(`stacks of ${file} ${extraFlags}`.trim(), ['bpf', ...each.needs], (sandbox) => {
    const env = { ...each.build(sandbox, sandbox.dir), FLAMEWELL };
    sandbox.sh(`"$FLAMEWELL" record ${flags} -- ${each.command}`, { env });
    each.check(exported(sandbox));
  });
}

for (const file of STACK_CASES) addCase(file);
for (const file of ['deep.c', 'threads.cc', 'syscall.c', 'signal.c']) addCase(file, '--unwind copy');

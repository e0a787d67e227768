// Usage: demo.js FOLDER. Records a GPU profile in a guest, and leaves it in FOLDER/script/demo.db.
import { runCase } from './guest.js';

console.error('Recording fake GPUs in a guest. The first run fetches a kernel, which takes a few minutes.');
await runCase({
  modules: ['fakegpu', 'amdgpu', 'i915'],
  programs: ['flamewell', 'gpu-work'],
  icount: true,
  script: `
    cp "$(which gpu-work)" /tmp/game
    cp /tmp/game /tmp/desktop
    play() {
      /tmp/desktop --driver i915 --seconds 5 --draw 1,2000 --wait fence --vblanks 1,14000 &
      /tmp/game --driver amdgpu --seconds 5 --draw 4,2000 --blur 2,$1 --upload 1,4194304
      wait
    }
    flamewell record --db demo.db --types gpu,gpu-wait,gpu-bytes --pid $$ --save demo 2>record.log &
    recorder=$!
    await grep -q 'recording until' record.log
    (play 1000; play 4000) >/dev/null
    kill $recorder
    wait $recorder`,
}, { kernel: '6.12', folder: process.argv[2] });
console.error('The blur gets four times as slow half-way through: compare the two halves.');

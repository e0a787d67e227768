import assert from 'node:assert/strict';
import { parseTrace, schedulerJobs } from '../ftrace.js';

export default {
  about: 'the test module arrives late, and bears floods and a killed submitter',
  lateModules: ['fakegpu', 'gpu-sched'],
  programs: ['gpu-work'],
  cpus: 2,
  script: `
    [ ! -e /sys/module/gpu_sched ]
    load fakegpu
    gpu-work --draw 10000,1 >tiny.json &
    gpu-work --flood --bursts 20 --blur 1000,0 >flood.json
    wait

    echo 'gpu_scheduler:*' >/sys/kernel/tracing/set_event
    gpu-work --draw 50,500000 --die || echo $? >killed-status
    gpu-work --draw 1,1000 >survivor.json
    cat /sys/kernel/tracing/trace >trace.txt`,

  check(output) {
    assert.equal(output.json('tiny.json').draw_scene.jobs, 10000);
    assert.equal(output.json('flood.json').blur_shadows.jobs, 20000);
    assert.equal(output.json('killed-status'), 137);

    const jobs = schedulerJobs(parseTrace(output.text('trace.txt')));
    assert.equal(jobs.length, 51);
    assert.ok(jobs.filter((job) => !job.run).length >= 40, 'most jobs of the killed process never run');
    assert.equal(jobs[50].pid, output.json('survivor.json').pid);
    assert.ok(jobs[50].done);
  },
};

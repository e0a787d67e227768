// Reads the kernel's trace text, as a second opinion that shares no code with flamewell.

/** Times are in nanoseconds. */
export function parseTrace(text) {
  return [...text.matchAll(/-(\d+) +\[\d+\] \S+ +([\d.]+): (\w+): (.*)/g)]
    .map((match) => ({ pid: Number(match[1]), time: match[2] * 1e9, name: match[3], text: match[4] }));
}

/** The DRM scheduler's jobs in the order they were queued: { pid, ring, queued, run, start, done }. */
export function schedulerJobs(events) {
  const jobs = [], byFence = new Map(), freeSince = new Map();
  for (const { pid, time, name, text } of events) {
    const fence = text.match(/fence=([\w:]+)/)?.[1];
    const job = byFence.get(fence);
    if (name === 'drm_sched_job' || name === 'drm_sched_job_queue') {
      jobs.push({ pid, ring: text.match(/ring=([^,]+)/)[1], queued: time });
      byFence.set(fence, jobs.at(-1));
    } else if (name === 'drm_run_job' || name === 'drm_sched_job_run') {
      job.run = time;
    } else if (name === 'drm_sched_process_job' || name === 'drm_sched_job_done') {
      job.start = Math.max(job.run, freeSince.get(job.ring) ?? 0);
      job.done = time;
      freeSince.set(job.ring, time);
    }
  }
  return jobs;
}

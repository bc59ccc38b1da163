// Closed-loop load generator. A peer module supplies the calls; the workloads are defined here.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { payload, percentiles, round } from './common.mjs';
import * as sys from './system.mjs';

const [name, workload] = process.argv.slice(2);
const concurrency = Number(process.argv[4]);
const WARMUP_S = Number(process.env.WARMUP_S ?? 10);
const MEASURE_S = Number(process.env.MEASURE_S ?? 15);
const MAX_OPERATIONS = 2_000_000;
const WAITING_INSTANCES = 256;

const waiters = new Map();
const onWaiting = (id) => waiters.get(id)?.();
let peer;
let staleReads = 0;

/** Starts an approval and returns once one read has shown it waiting. */
async function startApproval() {
  const input = payload();
  const waiting = new Promise((resolve) => waiters.set(input.id, resolve));
  const handle = await peer.startApproval(input);
  await waiting;
  waiters.delete(input.id);
  while ((await peer.read(input.id))?.stage !== 'waiting') assert(++staleReads < MAX_OPERATIONS);
  return { id: input.id, handle };
}

const instances = [];
const workloads = {
  async steps() {
    const input = payload();
    assert.equal((await peer.steps(input)).id, input.id);
  },
  async approval() {
    const { id, handle } = await startApproval();
    const decision = payload();
    await peer.decide(id, decision);
    assert.equal((await peer.result(id, handle)).id, decision.id);
  },
  async read() {
    const { id } = instances[Math.floor(Math.random() * instances.length)];
    assert.equal((await peer.read(id)).request.id, id);
  },
};

const parallel = (n, task) => Promise.all(Array.from({ length: n }, task));

function sample() {
  const engine = [peer.engine].flat().flatMap(({ pid }) => sys.family(pid));
  return {
    at: performance.now(),
    engine: sys.cpuMs(engine),
    worker: peer.worker ? sys.cpuMs([peer.worker.pid]) : 0,
    client: sys.cpuMs([process.pid]),
    machine: sys.machineBusyMs(),
    written: sys.diskWrittenBytes(),
    flushes: sys.diskFlushes(),
    memory: sys.memoryMiB(engine),
  };
}

await sys.main(WARMUP_S + MEASURE_S + 120, async () => {
  const [module, variant] = name.split('-');
  peer = await (await import(`./${module}.mjs`)).start({ variant, concurrency, onWaiting });
  await sleep(1000);
  const idle = sample();
  const emptyBytes = await peer.storedBytes();

  if (workload === 'read') {
    await parallel(16, async () => {
      for (let i = 0; i < WAITING_INSTANCES / 16; i++) instances.push(await startApproval());
    });
  }

  const latencies = [];
  let phase = 'warm-up';
  let finished = 0;
  const load = parallel(concurrency, async () => {
    while (phase !== 'done') {
      const began = performance.now();
      await workloads[workload]();
      if (phase === 'measure') latencies.push(performance.now() - began);
      assert(++finished < MAX_OPERATIONS);
    }
  });
  await Promise.race([load, sleep(WARMUP_S * 1000)]);
  const before = sample();
  phase = 'measure';
  await Promise.race([load, sleep(MEASURE_S * 1000)]);
  phase = 'done';
  const after = sample();
  await load;

  if (peer.worker) await sys.stop(peer.worker, 'SIGKILL');
  await peer.settle?.();
  const storedBytes = (await peer.storedBytes()) - emptyBytes;

  const delta = (key) => after[key] - before[key];
  const each = (key) => round(delta(key) / latencies.length);
  const ours = delta('engine') + delta('worker') + delta('client');
  const report = {
    peer: name,
    workload,
    concurrency,
    operations: latencies.length,
    per_second: round((1000 * latencies.length) / delta('at')),
    ...percentiles(latencies),
    cpu_ms: { [peer.engineRole]: each('engine'), worker: each('worker'), client: each('client') },
    cores_used: round(ours / delta('at')),
    cores_other: round((delta('machine') - ours) / delta('at')),
    idle_mib: round(idle.memory),
    loaded_mib: round(after.memory),
    startup_ms: round(peer.startupMs),
    stored_bytes: workload === 'read' ? null : Math.round(storedBytes / finished),
    written_bytes: each('written'),
    disk_flushes: each('flushes'),
    stale_reads: staleReads,
  };
  console.log(JSON.stringify(report));
});

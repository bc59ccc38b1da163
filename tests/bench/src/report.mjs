// Prints the medians of the runs in a file of JSON lines as a Markdown table, and draws the rates at 64 callers.
import fs from 'node:fs';

const [linesFile, chartFile] = process.argv.slice(2);
const runs = fs.readFileSync(linesFile, 'utf8').trim().split('\n').map((line) => JSON.parse(line));
const WORKLOADS = ['steps', 'approval', 'read'];

const median = (numbers) => numbers.sort((a, b) => a - b)[numbers.length >> 1];
const shown = (number) => number.toLocaleString('en', { maximumSignificantDigits: 3 });

const groups = new Map();
for (const run of runs) {
  const key = [run.workload, run.concurrency, run.peer].join();
  groups.set(key, [...(groups.get(key) ?? []), run]);
}
const rows = [...groups.values()].map((same) => {
  const of = (pick) => median(same.map(pick));
  const figures = [(run) => run.p50_ms, (run) => run.p99_ms, (run) => run.cpu_ms.server ?? run.cpu_ms.database];
  return { ...same[0], rate: of((run) => run.per_second), more: [...figures, (run) => run.loaded_mib].map(of), runs: same.length };
});
const place = (row) => WORKLOADS.indexOf(row.workload);
rows.sort((a, b) => place(a) - place(b) || a.concurrency - b.concurrency || b.rate - a.rate);

console.log('| Workload | Callers | Engine | Per second | p50 ms | p99 ms | Engine CPU ms | MiB | Runs |');
console.log('|---|--:|---|--:|--:|--:|--:|--:|--:|');
for (const { workload, concurrency, peer, rate, more, runs } of rows) {
  console.log(`| ${[workload, concurrency, peer, ...[rate, ...more].map(shown), runs].join(' | ')} |`);
}

const charted = rows.filter((row) => row.concurrency === 64 && row.workload !== 'read');
const scale = 460 / Math.max(...charted.map((row) => row.rate));
let y = 0;
const marks = charted.map(({ workload, peer, rate }, at) => {
  const heading = charted[at - 1]?.workload === workload ? '' : `<text x="12" y="${(y += 34) - 6}" font-weight="bold">${workload} a second, 64 callers</text>`;
  const [top, width, fill] = [(y += 24) - 20, Math.round(rate * scale), peer.startsWith('casework') ? '#3b5bdb' : '#9aa1ab'];
  return `${heading}<text x="12" y="${y - 6}">${peer}</text><rect x="120" y="${top}" width="${width}" height="18" fill="${fill}"/><text x="${126 + width}" y="${y - 6}">${shown(rate)}</text>`;
});
const frame = `xmlns="http://www.w3.org/2000/svg" width="640" height="${y + 12}" font-family="sans-serif" font-size="13"`;
fs.writeFileSync(chartFile, `<svg ${frame}>\n<rect width="100%" height="100%" fill="white"/>\n${marks.join('\n')}\n</svg>\n`);

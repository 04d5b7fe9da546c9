import { execFileSync } from 'node:child_process';

/** The machine's running processes. One that has ended but has not been reaped is left out. */
export function listProcesses() {
  const table = execFileSync('ps', ['-A', '-ww', '-o', 'pid=,ppid=,stat=,args='], { encoding: 'utf8' });
  return [...table.matchAll(/^ *(\d+) +(\d+) +[^Z ]\S* +(.*)$/gm)].map(([, pid, parent, command]) => ({
    pid: Number(pid),
    parent: Number(parent),
    command,
  }));
}

export function descendantsOf(ancestor: number, processes = listProcesses()) {
  const children = processes.filter(({ parent }) => parent === ancestor);
  return children.flatMap((child) => [child, ...descendantsOf(child.pid, processes)]);
}

/** Those of `processes` that still run. */
export function survivors(processes: { pid: number }[]) {
  return listProcesses().filter(({ pid }) => processes.some((earlier) => earlier.pid === pid));
}

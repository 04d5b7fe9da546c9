export interface Build {
  program: string;
  version: string;
  /** `linux` or `darwin`. */
  os: string;
  /** In Go's spelling, which release files use: `amd64` or `arm64`. */
  arch: string;
}

export interface Download {
  url: string;
  /** The maker's SHA-256 sums: one bare sum, or lines of a sum and a file name. */
  checksumsUrl: string;
  /** The program's path inside a `.tar.gz`. Absent if the download is the program itself. */
  member?: string;
}

export interface Package {
  /** Its name on conda-forge. */
  name: string;
  version: string;
  programs: readonly string[];
  website: string;
  /** Where its maker publishes one of the programs, if there is a build for the platform. */
  release?: (build: Build) => Download | undefined;
}

export const SANDBOX_PROGRAMS = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kubectl', 'temporal'] as const;

export type SandboxPrograms = Record<(typeof SANDBOX_PROGRAMS)[number], string>;

const KUBERNETES = {
  version: '1.34.3',
  website: 'https://kubernetes.io/releases/download/',
  release: kubernetesRelease,
};

/** Every program that `ensurePrograms` can install. */
export const CATALOG: readonly Package[] = [
  { name: 'etcd', version: '3.4.16', programs: ['etcd'], website: 'https://etcd.io', release: etcdRelease },
  { name: 'kubernetes-server', programs: ['kube-apiserver', 'kube-controller-manager'], ...KUBERNETES },
  { name: 'kubernetes-client', programs: ['kubectl'], ...KUBERNETES },
  {
    name: 'temporalio-cli',
    version: '1.7.0',
    programs: ['temporal'],
    website: 'https://docs.temporal.io/cli',
    release: temporalRelease,
  },
  { name: 'kubernetes-helm', version: '4.2.0', programs: ['helm'], website: 'https://helm.sh' },
  { name: 'actionlint', version: '1.7.12', programs: ['actionlint'], website: 'https://github.com/rhysd/actionlint' },
  {
    name: 'docker-compose',
    version: '5.5.1',
    programs: ['docker-compose'],
    website: 'https://docs.docker.com/compose/',
  },
];

function etcdRelease({ version, os, arch }: Build): Download | undefined {
  if (os !== 'linux') return undefined;
  const release = `https://github.com/etcd-io/etcd/releases/download/v${version}`;
  const name = `etcd-v${version}-${os}-${arch}`;
  return { url: `${release}/${name}.tar.gz`, checksumsUrl: `${release}/SHA256SUMS`, member: `${name}/etcd` };
}

function kubernetesRelease({ program, version, os, arch }: Build): Download | undefined {
  if (os !== 'linux' && program !== 'kubectl') return undefined;
  const url = `https://dl.k8s.io/release/v${version}/bin/${os}/${arch}/${program}`;
  return { url, checksumsUrl: `${url}.sha256` };
}

function temporalRelease({ version, os, arch }: Build): Download {
  const release = `https://github.com/temporalio/cli/releases/download/v${version}`;
  const url = `${release}/temporal_cli_${version}_${os}_${arch}.tar.gz`;
  return { url, checksumsUrl: `${release}/checksums.txt`, member: 'temporal' };
}

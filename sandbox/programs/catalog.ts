export const SANDBOX_PROGRAMS = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kubectl', 'temporal'] as const;

export type SandboxPrograms = Record<(typeof SANDBOX_PROGRAMS)[number], string>;

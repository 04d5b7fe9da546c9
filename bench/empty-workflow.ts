import { proxyActivities } from '@temporalio/workflow';

const { arrive } = proxyActivities<{ arrive(): Promise<void> }>({ startToCloseTimeout: '10s' });

export async function empty(): Promise<void> {
  await arrive();
}

// The workflows import this file, so it imports nothing.

export const CONTROLLER = 'azure-json';

export const POOL_KIND = 'AzureMachinePool';

/** Lookups run on the task queue `<task queue>-azure`, which has a rate limit. */
export const LOOKUP_QUEUE = 'azure';

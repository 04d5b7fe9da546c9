import { applyChildren, defineWorkflow } from 'evenkeel/workflow';

export const reconcileServiceAccount = defineWorkflow({
  controller: 'account',
  kind: 'ServiceAccount',
  namespaced: true,
  async pass(pass) {
    const outcome = await applyChildren(pass);
    if (outcome.state === 'Converged') await pass.quick('register the account').register(pass.object);
    return outcome;
  },
});

import { createHash } from 'node:crypto';

import { describe, expect, test } from 'vitest';

import { credentialWarning, identityToLookUp } from '../../../controllers/azure-json/rules/file.js';
import { configOfAzureCluster, configOfControlPlane } from '../../../controllers/azure-json/rules/cluster-config.js';
import { CLUSTER_LABEL, identityId, userAssigned } from '../../support/azure.js';
import { inputs, manifests, refusalOf, render } from './inputs.js';

const fields = (changes) => JSON.parse(render(changes));
const network = (networkSpec, spec = {}) => fields({ azureCluster: { networkSpec, ...spec } });
const overrides = (cloudProviderConfigOverrides) => ({ azureCluster: { cloudProviderConfigOverrides } });
const sum = (file) => [Buffer.byteLength(file), createHash('sha256').update(file).digest('hex')];

describe("the file has the bytes of Go's encoder", () => {
  test('for a service principal and an AzureCluster of defaults', () => {
    expect(sum(render({ stored: 'a<b&c\n' }))).toEqual([
      677,
      '610017496f57ebf1c83da052e11472d76e4a9f6b6e31cedc4c76b8f049ab3c56',
    ]);
  });

  test('for a user-assigned identity, a custom network and overrides', () => {
    const azureCluster = {
      azureEnvironment: 'AzureUSGovernmentCloud',
      location: 'usgovvirginia',
      subscriptionID: 'sub-2',
      resourceGroup: 'elm-rg',
      networkSpec: {
        vnet: { name: 'hub', resourceGroup: 'net-rg' },
        subnets: [
          { name: 'cp', role: 'control-plane' },
          { name: 'work', role: 'node' },
        ],
        nodeOutboundLB: {},
      },
      cloudProviderConfigOverrides: {
        rateLimits: [
          { name: 'diskRateLimit', config: { cloudProviderRateLimitBucket: 5 } },
          { name: 'routeRateLimit' },
          { name: 'defaultRateLimit', config: { cloudProviderRateLimit: true, cloudProviderRateLimitQPS: '1.2' } },
        ],
        backOffs: {
          cloudProviderBackoff: true,
          cloudProviderBackoffExponent: '1.2',
          cloudProviderBackoffJitter: '1200m',
        },
      },
    };
    const identity = { type: 'WorkloadIdentity', tenantID: 'ten-2' };
    const file = render({ name: 'elm', azureCluster, identity, pool: userAssigned(identityId('nodes')) }, 'cid-9');
    expect(sum(file)).toEqual([951, 'bc0629fb27fb817d6f07196b2bac19364bf6ae57555b04856d1f091861d8b510']);
  });

  test('for a managed cluster and a system-assigned identity', () => {
    const identity = { type: 'UserAssignedMSI', tenantID: 'ten-3' };
    expect(sum(render({ controlPlane: {}, identity, pool: { identity: 'SystemAssigned' } }))).toEqual([
      573,
      '8254e2dc93230a0841300f1c724e39a2a1dcbb324e43e24e6da6b0c0b2155db1',
    ]);
  });

  test.each([
    ['>\u2028\u2029', String.raw`\u003e\u2028\u2029`],
    ['\b\f\u0001"é😀\ufffd', '\\b\\f\\u0001\\"é😀\ufffd'],
    [String.raw`\udc80`, String.raw`\\udc80`],
    [Buffer.from('61e28262eda080c0af', 'hex'), `a${'\\ufffd'.repeat(2)}b${'\\ufffd'.repeat(5)}`],
  ])('for the password %j', (stored, written) => {
    expect(render({ stored })).toContain(`"aadClientSecret": "${written}",`);
  });
});

describe('credentials', () => {
  test.each(['ServicePrincipal', 'ManualServicePrincipal'])(
    'a %s lends its password to a pool with no identity',
    (type) => {
      expect(fields({ identity: { type } })).toMatchObject({ aadClientId: 'app-1', aadClientSecret: 'hunter2' });
      expect(credentialWarning(inputs({ identity: { type } })).reason).toBe('VMIdentityNone');
      expect(credentialWarning(inputs({ identity: { type }, controlPlane: {} })).reason).toBe('VMIdentityNone');
    },
  );

  test.each(['ServicePrincipalCertificate', 'UserAssignedMSI', 'WorkloadIdentity', 'UserAssignedIdentityCredential'])(
    'a %s has nothing to lend, and the warning says that instead of speaking of a password',
    (type) => {
      expect(render({ identity: { type } })).not.toMatch(/aadClientSecret|hunter2/);
      expect(fields({ identity: { type } }).aadClientId).toBe('app-1');
      expect(credentialWarning(inputs({ identity: { type } })).reason).toBe('NoNodeCredential');
    },
  );

  test('a pool with its own identity gets neither a credential nor a warning', () => {
    const pool = { identity: 'SystemAssigned' };
    expect(render({ pool })).not.toContain('aadClient');
    expect(credentialWarning(inputs({ pool }))).toBeUndefined();
  });

  test('an empty password is refused where nodes would need it, and only there', () => {
    expect(refusalOf(() => render({ stored: '\n' }))).toMatchObject({ reason: 'ClientSecretMissing' });
    expect(refusalOf(() => render({ stored: '', pool: { identity: 'SystemAssigned' } }))).toBeUndefined();
  });

  test('exactly one trailing newline is cut from each value', () => {
    const identity = { tenantID: 't\n', clientID: 'c\n' };
    expect(fields({ identity, azureCluster: { subscriptionID: 's\n' }, stored: 'p\n\n' })).toMatchObject({
      tenantId: 't',
      subscriptionId: 's',
      aadClientId: 'c',
      aadClientSecret: 'p\n',
    });
  });

  test('only the first identity of a UserAssigned pool is looked up', () => {
    const userAssignedIdentities = [{ providerID: identityId('first') }, { providerID: 'nonsense' }];
    const of = (spec) => identityToLookUp(inputs({ pool: spec }).pool);
    expect(of({ identity: 'UserAssigned', userAssignedIdentities }).name).toBe('first');
    expect(of({ identity: 'SystemAssigned', userAssignedIdentities })).toBeUndefined();
    expect(refusalOf(() => of({ identity: 'UserAssigned' })).reason).toBe('UserAssignedIdentityMissing');
  });
});

describe('defaults', () => {
  test.each([
    [[{ role: 'node' }], ['oak-node-subnet-1', 'oak-node-nsg', 'oak-node-routetable']],
    [
      [{ role: 'cluster', name: '' }, { role: 'node' }],
      ['oak-subnet', 'oak-nsg', 'oak-routetable'],
    ],
    [[{ role: 'all', name: 'all' }], ['oak-node-subnet', 'oak-node-nsg', 'oak-node-routetable']],
    [[{ role: 'node', name: 's', securityGroup: { name: 'g' }, routeTable: { name: 'r' } }], ['s', 'g', 'r']],
  ])('subnets %j', (subnets, names) => {
    const { subnetName, securityGroupName, routeTableName } = network({ subnets });
    expect([subnetName, securityGroupName, routeTableName]).toEqual(names);
  });

  test('IPv6 nodes get an outbound load balancer, unless the API server is private or absent', () => {
    const subnets = [{ role: 'node' }, { role: 'node', cidrBlocks: ['10.0.0.0/16', 'fd00::/64'] }];
    expect(network({ subnets }).loadBalancerName).toBe('oak');
    expect(network({ subnets, apiServerLB: { type: 'Internal' } }).loadBalancerName).toBe('');
    expect(network({ subnets }, { controlPlaneEnabled: false }).loadBalancerName).toBe('');
    expect(network({ subnets: [{ ...subnets[1], role: 'control-plane' }] }).loadBalancerName).toBe('');
    expect(network({ nodeOutboundLB: { name: 'out' } }).loadBalancerName).toBe('out');
  });

  test("a control plane's resource group falls back to its cluster name label", () => {
    const controlPlane = manifests.controlPlane({ resourceGroupName: '' }, { labels: { [CLUSTER_LABEL]: 'fir' } });
    expect(configOfControlPlane(controlPlane)).toMatchObject({ resourceGroup: 'fir', vnet: { resourceGroup: 'fir' } });
  });

  test("the subscription falls back to the controller's own, and is otherwise required", () => {
    const azureCluster = manifests.azureCluster({ subscriptionID: '' });
    expect(configOfAzureCluster(azureCluster, 'from-env').subscription).toBe('from-env');
    expect(refusalOf(() => configOfAzureCluster(azureCluster)).reason).toBe('SubscriptionMissing');
  });

  test('an extended location follows the location', () => {
    expect(render({ azureCluster: { extendedLocation: { type: 'EdgeZone', name: 'losangeles' } } })).toMatch(
      /"westeurope",\s+"extendedLocationType": "EdgeZone",\s+"extendedLocationName": "losangeles",\s+"vmType"/,
    );
  });
});

describe('overrides', () => {
  test('of two rate limits with one name, the last wins whole', () => {
    const rateLimits = [
      { name: 'diskRateLimit', config: { cloudProviderRateLimit: true } },
      { name: 'diskRateLimit', config: { cloudProviderRateLimitQPSWrite: 2, cloudProviderRateLimitBucket: 0 } },
    ];
    expect(fields(overrides({ rateLimits })).diskRateLimit).toEqual({ cloudProviderRateLimitQPSWrite: 2 });
  });

  test('a rate too large for 32 bits is refused by name', () => {
    const rateLimits = [{ name: 'diskRateLimit', config: { cloudProviderRateLimitQPS: '1e40' } }];
    expect(refusalOf(() => render(overrides({ rateLimits })))).toMatchObject({
      reason: 'InvalidQuantity',
      message: expect.stringMatching(/cloudProviderRateLimitQPS .* AzureCluster team\/oak: "1e40" is too large/),
    });
  });
});

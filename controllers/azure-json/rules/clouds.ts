import { accepted, type Parsed, refused } from '../../../util/parsed.js';
import { quote } from '../../../util/text.js';
import { BadInput } from './bad-input.js';

export interface Cloud {
  /** This spelling goes into the file. */
  name: string;
  authorityHost: string;
  resourceManager: string;
  /** Tokens for Resource Manager are issued for this audience. The German cloud has closed, and has none. */
  audience?: string;
}

const CLOUDS: readonly Cloud[] = [
  {
    name: 'AzurePublicCloud',
    authorityHost: 'https://login.microsoftonline.com',
    resourceManager: 'https://management.azure.com',
    audience: 'https://management.core.windows.net/',
  },
  {
    name: 'AzureChinaCloud',
    authorityHost: 'https://login.chinacloudapi.cn',
    resourceManager: 'https://management.chinacloudapi.cn',
    audience: 'https://management.core.chinacloudapi.cn',
  },
  {
    name: 'AzureUSGovernmentCloud',
    authorityHost: 'https://login.microsoftonline.us',
    resourceManager: 'https://management.usgovcloudapi.net',
    audience: 'https://management.core.usgovcloudapi.net',
  },
  {
    name: 'AzureGermanCloud',
    authorityHost: 'https://login.microsoftonline.de',
    resourceManager: 'https://management.microsoftazure.de',
  },
];

const ALIASES = new Map([
  ['', 'azurepubliccloud'],
  ['azurecloud', 'azurepubliccloud'],
  ['azureusgovernment', 'azureusgovernmentcloud'],
]);

/** Reads `spec.azureEnvironment`, in any letter case. No name means the public cloud. */
export function parseCloud(text: string): Parsed<Cloud> {
  const wanted = ALIASES.get(text.toLowerCase()) ?? text.toLowerCase();
  const cloud = CLOUDS.find(({ name }) => name.toLowerCase() === wanted);
  return cloud
    ? accepted(cloud)
    : refused(`${quote(text)} is not one of the clouds ${CLOUDS.map(({ name }) => name).join(', ')}`);
}

/** Says where a lookup signs in, and where it asks. */
export interface Endpoints {
  authorityHost: string;
  /** The SDK would first ask the public cloud about an authority that it does not know. */
  isPrivateAuthority: boolean;
  resourceManager: string;
  /** The token is requested for this OAuth scope. */
  scope: string;
}

/** These addresses replace every cloud's own, for a private cloud or a stand-in. */
export type EndpointOverrides = Partial<Pick<Cloud, 'authorityHost' | 'resourceManager'>>;

export function endpointsOf(cloud: Cloud, overrides: EndpointOverrides): Endpoints {
  if (!cloud.audience) {
    throw new BadInput({
      reason: 'LookupUnsupported',
      message: `the pool's identity cannot be looked up in ${cloud.name}, which issues no tokens`,
      fix: "Correct spec.azureEnvironment, or set the pool's spec.identity to SystemAssigned.",
    });
  }
  return {
    authorityHost: overrides.authorityHost ?? cloud.authorityHost,
    isPrivateAuthority: overrides.authorityHost !== undefined,
    resourceManager: overrides.resourceManager ?? cloud.resourceManager,
    scope: `${overrides.resourceManager ?? cloud.audience}/.default`,
  };
}

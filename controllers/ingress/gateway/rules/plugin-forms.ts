import { isObject, type Json, ownValue } from '../../../../util/json.js';

// Some plugins take one of several sets of fields. When a configuration fits none or two, APISIX names no field.

const FORMS: Record<string, string[][]> = {
  acl: [['allow_labels'], ['deny_labels']],
  'body-transformer': [['request'], ['response']],
  'consumer-restriction': [['whitelist'], ['blacklist'], ['allowed_by_methods']],
  echo: [['body'], ['before_body'], ['after_body']],
  'elasticsearch-logger': [
    ['endpoint_addrs', 'field'],
    ['endpoint_addr', 'field'],
  ],
  'ip-restriction': [['whitelist'], ['blacklist']],
  'kafka-logger': [
    ['brokers', 'kafka_topic'],
    ['broker_list', 'kafka_topic'],
  ],
  'limit-conn': [
    ['conn', 'burst', 'default_conn_delay', 'key'],
    ['rules', 'default_conn_delay'],
  ],
  'limit-count': [['count', 'time_window'], ['rules']],
  mocking: [['response_example'], ['response_schema']],
  redirect: [['uri'], ['regex_uri'], ['http_to_https']],
  'referer-restriction': [['whitelist'], ['blacklist']],
  'request-validation': [['header_schema'], ['body_schema']],
  'ua-restriction': [['allowlist'], ['denylist']],
};

const all = new Intl.ListFormat('en', { type: 'conjunction' });

/** Names the fields that the nearest forms lack, or those that exclude each other. It repeats nothing of `config`. */
export function formMismatch(plugin: string, config: Json | undefined): string | undefined {
  const forms = ownValue(FORMS, plugin) ?? [];
  const has = (field: string) => isObject(config) && config[field] !== undefined;
  const complete = forms.filter((form) => form.every(has));
  if (complete.length > 1) return `${all.format(complete.flatMap((form) => form.slice(0, 1)))} exclude each other`;
  if (complete.length === 1 || forms.length === 0) return undefined;
  const most = Math.max(...forms.map((form) => form.filter(has).length));
  const nearest = forms.filter((form) => form.filter(has).length === most);
  return `it needs ${nearest.map((form) => all.format(form.filter((field) => !has(field)))).join(', or ')}`;
}

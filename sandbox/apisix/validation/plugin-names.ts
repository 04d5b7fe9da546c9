/** The HTTP plugins that a stock gateway loads. */
export const PLUGIN_NAMES = `
  acl ai ai-aliyun-content-moderation ai-aws-content-moderation ai-cache ai-lakera-guard ai-prompt-decorator
  ai-prompt-guard ai-prompt-template ai-proxy ai-proxy-multi ai-rag ai-rate-limiting ai-request-rewrite api-breaker
  attach-consumer-label authz-casbin authz-casdoor authz-keycloak aws-lambda azure-functions basic-auth
  body-transformer cas-auth chaitin-waf clickhouse-logger client-control consumer-restriction cors csrf data-mask
  datadog degraphql dingtalk-auth echo elasticsearch-logger example-plugin ext-plugin-post-req ext-plugin-post-resp
  ext-plugin-pre-req fault-injection feishu-auth file-logger forward-auth google-cloud-logging graphql-limit-count
  graphql-proxy-cache grpc-transcode grpc-web gzip hmac-auth http-dubbo http-logger inspect ip-restriction jwe-decrypt
  jwt-auth kafka-logger kafka-proxy key-auth lago ldap-auth ldap-auth-advanced limit-conn limit-count limit-req loggly
  loki-logger mcp-bridge mocking multi-auth oas-validator opa openfunction openid-connect openwhisk prometheus
  proxy-buffering proxy-cache proxy-control proxy-mirror proxy-rewrite public-api real-ip redirect referer-restriction
  request-id request-validation response-rewrite rocketmq-logger saml-auth serverless-post-function
  serverless-pre-function skywalking-logger sls-logger splunk-hec-logging syslog tcp-logger tencent-cloud-cls
  traffic-label traffic-split ua-restriction udp-logger uri-blocker wolf-rbac workflow zipkin
`
  .trim()
  .split(/\s+/);

/** The plugins that a stock gateway loads for stream routes. */
export const STREAM_PLUGIN_NAMES = ['ip-restriction', 'limit-conn', 'mqtt-proxy', 'syslog', 'traffic-split'];

apisix:
  enable_ipv6: false

deployment:
  role: traditional
  role_traditional:
    config_provider: etcd
  admin:
    # Evenkeel calls from another container.
    allow_admin: [0.0.0.0/0]
    admin_key:
      # The key in examples/ingress/gateway.yaml.
      - { name: evenkeel, key: replace-with-your-admin-key, role: admin }
  etcd:
    host: ['http://apisix-etcd:2379']

frontend.enableServerVersionCheck:
  - value: false
# The width of the column in Temporal's SQL schema.
limit.maxIDLength:
  - value: 255

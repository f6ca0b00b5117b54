dbs:
  - path: /var/lib/posthouse/posthouse.db
    replica:
      path: /mnt/standby/posthouse

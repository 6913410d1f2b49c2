classes:
  platform: 100000
  batch: -100

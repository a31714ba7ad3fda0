- id: rategate-check
  name: rategate check
  description: Fail while a detector's rates are stale. Needs no model, key or network.
  entry: rategate check
  language: python
  pass_filenames: false
  always_run: true # a prompt may lie anywhere in the repository

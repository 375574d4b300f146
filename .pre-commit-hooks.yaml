- id: check-drift
  name: wgslock check-drift
  description: Fails where the built WGSL differs from the accepted digests. Needs no GPU.
  entry: wgslock check-drift
  language: python
  pass_filenames: false
  always_run: true

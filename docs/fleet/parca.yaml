# Parca scrapes every process that one dotprof daemon follows. See ../fleet.md.
object_storage:
  bucket:
    type: FILESYSTEM
    config:
      directory: ./data

scrape_configs:
  - job_name: dotprof
    scrape_interval: 10s
    # A slice can take a few seconds longer while the daemon fetches method names.
    scrape_timeout: 20s
    authorization:
      credentials_file: /etc/parca/dotprof-token
    http_sd_configs:
      - url: http://node-1:6060/api/targets
        refresh_interval: 15s
        authorization:
          credentials_file: /etc/parca/dotprof-token
    profiling_config:
      pprof_config:
        # `delta: true` adds ?seconds=, which dotprof needs in place of running totals.
        process_cpu: {enabled: true, path: /debug/pprof/profile, delta: true}
        memory: {enabled: true, path: /debug/pprof/allocs, delta: true}
        mutex: {enabled: true, path: /debug/pprof/mutex, delta: true}
        exceptions: {enabled: true, path: /debug/pprof/exceptions, delta: true}
        # Enable this where the daemon's types include heap.
        live_heap: {enabled: false, path: /debug/pprof/heap}
        block: {enabled: false}
        goroutine: {enabled: false}

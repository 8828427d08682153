# One failure domain of Alibaba's real v2018 trace, for one day. docs/balancing.md explains the data.
#   trimtab run --configfile config/alibaba.yaml
title: Alibaba cluster trace, v2018

alibaba:
  day-3:
    # A folder with any of the six published .tar.gz files (48 GB in all).
    trace: traces/alibaba-v2018
    # Or let the workflow fetch them. Alibaba's trace_2018.md lists each file's SHA-256.
    # trace:
    #   - url: http://aliopentrace.oss-cn-beijing.aliyuncs.com/v2018Traces/machine_meta.tar.gz
    #     sha256: ...
    #   - url: http://aliopentrace.oss-cn-beijing.aliyuncs.com/v2018Traces/batch_instance.tar.gz
    #     sha256: ...
    start_s: 172800
    end_s: 259200
    window_s: 60
    failure_domains: [219]
    replay:
      strategies: [none, trim]
      budgets: [1%, 5%]

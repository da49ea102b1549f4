# By default the server holds each task for 50 ms, and each continue-as-new for up to a second.
history.transferProcessorMaxPollRPS:
  - value: 10000
history.workflowIdReuseMinimalInterval:
  - value: "0s"
system.enableActivityEagerExecution:
  - value: true

# Lets workers use the search attributes as soon as they are registered.
system.forceSearchAttributesCacheRefreshOnRead:
  - value: true

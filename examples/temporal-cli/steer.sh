#!/bin/sh
set -eu
id="poem-$$"

temporal workflow start --workflow-id "$id" --type agentTurn --task-queue poems \
  --input '{"agent": "poet", "prompt": "Sleep for ten minutes, then write a haiku about the sea."}'

# A plain JSON string would do. The id makes it safe to send again.
temporal workflow signal --workflow-id "$id" --name steer \
  --input '{"id": "mountains", "text": "Wait no longer, and make it about mountains."}'

# Lists the steer until it is delivered, and is empty after that.
temporal workflow query --workflow-id "$id" --name pendingSteers

temporal workflow result --workflow-id "$id"

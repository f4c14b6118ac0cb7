-- Argo CD's health check for StreamApps. See docs/rollouts.md.
local status = obj.status or {}
if status.phase == nil or status.observedGeneration ~= obj.metadata.generation then
  return { status = "Progressing", message = "Waiting for the operator" }
end
local health = { status = status.phase == "Failed" and "Degraded" or status.phase }
for _, condition in ipairs(status.conditions or {}) do
  if condition.type == "Ready" then
    health.message = condition.message
  end
end
return health

// Writes CTRF for the suite `preferences`, since Node's own reporters do not say when a test began.
export default async function* (events) {
  const tests = [];
  for await (const { type, data } of events) {
    if (type === "test:complete" && data.nesting > 0) {
      const { passed, duration_ms: duration, error } = data.details;
      const [status, start] = [passed ? "passed" : "failed", Math.round(Date.now() - duration)];
      tests.push({ suite: "preferences", name: data.name, status, start, duration, message: error?.message });
    }
  }
  yield JSON.stringify({ reportFormat: "CTRF", results: { tool: { name: "node" }, tests } });
}

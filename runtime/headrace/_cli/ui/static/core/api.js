// Requests to the console's server. A failure is { reason, message }, as the server's refusals are.

const PATIENCE_MS = 20_000;
export const CONSOLE_GONE = "ConsoleGone";

/** Gives [data, null] or [null, failure]. */
export async function ask(path, parameters, signal) {
  const given = Object.entries(parameters).filter(([, value]) => value !== null && value !== undefined);
  try {
    const response = await fetch(`/api/${path}?${new URLSearchParams(given)}`, {
      signal: AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]),
    });
    const body = await response.json().catch(() => null);
    if (response.ok && body) return [body, null];
    const message = `The console's server gave an answer that cannot be read, with status ${response.status}.`;
    return [null, body?.message ? body : { reason: "BadAnswer", message }];
  } catch {
    const message =
      "The console's server does not answer. If headrace ui has ended, start it again, and open the address that it prints.";
    return [null, { reason: CONSOLE_GONE, message }];
  }
}

/** Until `signal` ends it, asks for what `request()` names, if it names anything. A hidden page asks nothing. */
export async function poll(request, pauseMs, signal, take) {
  while (!signal.aborted) {
    const wanted = document.hidden ? null : request();
    if (wanted) {
      const answer = await ask(...wanted, signal);
      // An answer to an earlier question must not pass for one to the present question.
      if (!signal.aborted && JSON.stringify(request()) === JSON.stringify(wanted)) take(...answer);
    }
    await pause(pauseMs);
  }
}

function pause(milliseconds) {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      document.removeEventListener("visibilitychange", end);
      resolve();
    };
    const timer = document.hidden ? null : setTimeout(end, milliseconds);
    document.addEventListener("visibilitychange", end);
  });
}

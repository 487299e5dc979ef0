// The engine's `fetch` follows no redirects, and does not say why a request failed.

import { requireRunning } from "../host";

const MAX_REDIRECTS = 20;
const REDIRECTS = [301, 302, 303, 307, 308];

const send = globalThis.fetch;

globalThis.fetch = async (resource, options) => {
  requireRunning();
  // The body of a `Request` can be sent only once, so its redirects are the caller's to follow.
  if (resource instanceof Request) {
    return explained(resource.url, send(resource, options));
  }
  let url = new URL(resource);
  let init = options ?? {};
  for (let redirects = 0; ; redirects++) {
    const response = await explained(url, send(url.href, init));
    const location = response.headers.get("location");
    if (!REDIRECTS.includes(response.status) || location === null || init.redirect === "manual") {
      return response;
    }
    if (init.redirect === "error" || redirects === MAX_REDIRECTS) {
      throw new TypeError(`${url.origin} redirected the request${redirects ? " too often" : ""}`);
    }
    const next = new URL(location, url);
    init = redirected(init, response.status, next.origin === url.origin);
    url = next;
  }
};

function redirected(init: RequestInit, status: number, isSameOrigin: boolean): RequestInit {
  const headers = new Headers(init.headers);
  if (!isSameOrigin) {
    headers.delete("authorization");
    headers.delete("cookie");
  }
  const method = init.method?.toUpperCase() ?? "GET";
  if (status === 303 ? method === "HEAD" : status > 303 || method !== "POST") {
    return { ...init, headers };
  }
  headers.delete("content-type");
  headers.delete("content-length");
  return { ...init, headers, method: "GET", body: undefined };
}

async function explained(url: string | URL, response: Promise<Response>): Promise<Response> {
  try {
    return await response;
  } catch (error) {
    if (error instanceof TypeError && error.message.startsWith("NetworkError")) {
      const { origin } = new URL(url);
      throw new TypeError(`${origin} could not be reached, or is not in the task's \`allow\` or \`providers\``);
    }
    throw error;
  }
}

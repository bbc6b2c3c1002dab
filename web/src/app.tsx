import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { asRefusal, call, type Refusal, session } from "./api/client";
import type { Session } from "./api/types";
import { useStore } from "./lib/store";
import { SignIn } from "./pages/sign_in";
import { Frame } from "./parts/frame";
import { Tooltips } from "./parts/tooltip";
import { Routes } from "./routes";
import { t } from "./texts";

/** Finds the session: from the one-time code in the address, or else from the cookie. */
async function resume(complain: (problem: string) => void): Promise<void> {
  const code = new URLSearchParams(location.hash.slice(1)).get("code");
  let problem = "";
  if (code) {
    history.replaceState(null, "", location.pathname + location.search);
    try {
      return session.set(await call<Session>("/session", "POST", { code }));
    } catch {
      problem = t("signIn.spent");
    }
  }
  try {
    session.set(await call<Session>("/session"));
  } catch (thrown) {
    const refusal: Refusal = asRefusal(thrown);
    complain(refusal.status === 401 ? problem : refusal.message);
    session.set(null);
  }
}

export function App() {
  const current = useStore(session);
  const [problem, setProblem] = useState("");
  useLayoutEffect(() => {
    resume(setProblem);
    addEventListener("hashchange", () => location.hash.startsWith("#code=") && resume(setProblem));
  }, []);
  useEffect(() => {
    if (current) setProblem("");
  }, [current]);

  if (current === undefined) return null;
  if (current === null) return <SignIn problem={problem} />;
  return (
    <Frame key={`${current.name} ${current.role} ${current.projects}`} session={current}>
      <Routes />
      <Tooltips />
    </Frame>
  );
}

import { useState } from "preact/hooks";
import { call, session } from "../api/client";
import { useTask } from "../api/hooks";
import type { Session } from "../api/types";
import { Button, Input, submitting } from "../parts/controls";
import { Brand } from "../parts/frame";
import { Notice, useTitle } from "../parts/page";
import { t } from "../texts";

export function SignIn({ problem }: { problem: string }) {
  const [token, setToken] = useState("");
  const task = useTask();
  useTitle(t("signIn.title"));
  const signIn = async (): Promise<void> => {
    await call("/session", "POST", { token: token.trim() });
    // Asked again, so that a browser which drops the cookie is found out here.
    session.set(await call<Session>("/session"));
  };
  const message = task.error?.message ?? problem;
  return (
    <main class="sign-in">
      <Brand />
      <form class="card stack" onSubmit={submitting(() => task.run(signIn))}>
        <h1>{t("signIn.title")}</h1>
        <Input
          secret
          required
          label={t("signIn.token")}
          autocomplete="current-password"
          value={token}
          onInput={setToken}
        />
        {message && <Notice tone="critical">{message}</Notice>}
        <Button kind="primary" text={t("signIn.title")} disabled={task.busy} />
      </form>
      <p class="muted">{t("signIn.help")}</p>
      <code>{t("signIn.command")}</code>
    </main>
  );
}

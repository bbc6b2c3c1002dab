// What the editors of pools and of projects share.
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { call, isAdmin } from "../api/client";
import { useTask } from "../api/hooks";

import { links } from "../lib/links";
import { navigate, withQuery } from "../lib/router";
import { t } from "../texts";
import { Button, Dialog, submitting } from "./controls";
import { Card, Failure, Notice, Page } from "./page";

export const splitList = (text: string): string[] => text.split(/[\s,]+/).filter(Boolean);

/** The way to an admin's editor, or why there is none. */
export function EditButton({ href, source }: { href: string; source: string }) {
  if (!isAdmin() || source === "automatic") return null;
  if (source === "configuration") return <span class="muted">{t("editor.fromConfiguration")}</span>;
  return <Button icon="edit" text={t("editor.edit")} href={`${href}/edit`} />;
}

interface Props {
  kind: "pool" | "project";
  name: string;
  /** Absent for a new one. */
  source?: string;
  /** Gives what is to be saved, or throws a Refusal. */
  body: () => object;
  preview: ComponentChildren;
  children: ComponentChildren;
}

export function Editor({ kind, name, source, body, preview, children }: Props) {
  const saving = useTask();
  const [deleting, setDeleting] = useState(false);
  const [list, own] = [`/${kind}s`, links[kind](name)];

  const save = async (): Promise<void> => {
    await call(withQuery(own, { new: !source }), "PUT", body());
    navigate(own);
  };
  const locked = !isAdmin() ? t("editor.adminOnly") : source === "configuration" && t("editor.locked");
  return (
    <Page title={source ? t("editor.title", { name }) : t(`${kind}.new`)} trail={[[t(`nav.${kind}s`), list]]}>
      {locked ? (
        <Notice tone="info">{locked}</Notice>
      ) : (
        <div class="split">
          <form class="stack" onSubmit={submitting(() => saving.run(save))}>
            {children}
            <Failure error={saving.error} />
            <div class="row apart">
              <span class="row">
                <Button kind="primary" text={t(source ? "editor.save" : `${kind}.create`)} disabled={saving.busy} />
                <Button text={t("common.cancel")} href={source ? own : list} />
              </span>
              {source && <Button icon="trash" text={t("editor.delete")} onClick={() => setDeleting(true)} />}
            </div>
          </form>
          <div class="pinned">
            <Card title={t("editor.preview")} about={t("editor.previewHelp")}>
              <div class="stack" aria-live="polite">
                {preview}
              </div>
            </Card>
          </div>
        </div>
      )}
      {deleting && (
        <Dialog
          danger
          title={t("editor.deleteTitle", { name })}
          confirm={t("editor.delete")}
          onConfirm={() => call(own, "DELETE").then(() => navigate(list))}
          onClose={() => setDeleting(false)}
        >
          <p>{t(`${kind}.deleteHelp`)}</p>
        </Dialog>
      )}
    </Page>
  );
}

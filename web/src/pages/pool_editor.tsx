import { useState } from "preact/hooks";
import { call, isAdmin, Refusal } from "../api/client";
import { useFleet } from "../api/fleet";
import { useApi, useLive } from "../api/hooks";
import type { Pool, Project, Selector } from "../api/types";
import { links } from "../lib/links";
import { useParam, withQuery } from "../lib/router";
import { useSettled } from "../lib/store";
import { Button, Input, Select } from "../parts/controls";
import { Editor, splitList } from "../parts/editor";
import { Card, Facts, Notice, WaitingPage } from "../parts/page";
import { PoolSummary } from "../parts/slots";
import { t } from "../texts";

const PARTS = ["cluster", "nodes", "partition", "labels", "model", "profile", "gpus", "count", "per_gpu"] as const;
/** A selector as it is typed. */
type Draft = Partial<Record<(typeof PARTS)[number], string>>;

function toDraft(selector: Selector): Draft {
  const labels = Object.entries(selector.labels ?? {}).map(([key, value]) => `${key}=${value}`);
  const plain = { ...selector, labels: labels.join(", "), gpus: selector.gpus?.join(", ") };
  return Object.fromEntries(PARTS.map((part) => [part, String(plain[part] ?? "")]));
}

function toSelector(draft: Draft): Selector {
  const label = (pair: string): string[] => {
    const at = pair.indexOf("=");
    if (at < 1) throw new Refusal(t("selector.badLabel", { text: pair }), 400);
    return [pair.slice(0, at), pair.slice(at + 1)];
  };
  const read = (part: keyof Draft, text: string): unknown => {
    if (part === "labels") return Object.fromEntries(splitList(text).map(label));
    if (part === "gpus") return splitList(text);
    if (part !== "count" && part !== "per_gpu") return text;
    if (!/^\d+$/.test(text)) throw new Refusal(t("selector.badCount", { name: t(`selector.${part}`), text }), 400);
    return Number(text);
  };
  return Object.fromEntries(
    PARTS.flatMap((part) => {
      const text = draft[part]?.trim();
      return text ? [[part, read(part, text)]] : [];
    }),
  );
}

function Preview({ request, load }: { request: string; load: () => Promise<Pool> }) {
  const { data, error } = useLive(useSettled(request, 250), load);
  if (error) return <Notice tone="warning">{error.message}</Notice>;
  if (!data) return <p class="muted">{t("common.loading")}</p>;
  return (
    <>
      <PoolSummary pool={data} />
      <Facts
        items={[
          [t("pool.spread"), t("count.nodes", { n: data.nodes })],
          ...data.profiles.map((each): [string, string] => [each.profile, t("count.slots", { n: each.total })]),
        ]}
      />
      {data.problems.map((problem) => (
        <Notice key={problem} tone="warning">
          {problem}
        </Notice>
      ))}
    </>
  );
}

function Form({ pool }: { pool?: Pool }) {
  const asked = useParam("project");
  const [name, setName] = useState(pool?.name ?? "");
  const [project, setProject] = useState(pool?.project ?? asked);
  const [drafts, setDrafts] = useState<Draft[]>(pool?.select.map(toDraft) ?? [{}]);
  const projects = useApi<{ projects: Project[] }>(isAdmin() ? "/projects" : null).data?.projects ?? [];
  const clusters = useFleet().data?.clusters.map((each) => each.name);
  const pools = useApi<{ pools: Pool[] }>("/pools").data?.pools ?? [];
  const profiles = [...new Set(pools.flatMap((each) => each.profiles.map(({ profile }) => profile)))];
  const isSlice = (profile: string): boolean => /^\d+[cg]\./.test(profile);
  const suggestions: Partial<Record<keyof Draft, string[]>> = {
    cluster: clusters,
    model: profiles.filter((each) => !isSlice(each)),
    profile: ["whole", ...profiles.filter(isSlice)],
  };

  const blank = !pool && !name && drafts.every((draft) => !Object.values(draft).some(Boolean));
  const body = () => ({ project: project || null, select: drafts.map(toSelector) });
  const tryOut = async (): Promise<Pool> => {
    const path = links.pool(name.trim() || "unnamed-pool");
    return call<Pool>(withQuery(path, { dry_run: true, new: !pool }), "PUT", body());
  };
  const change = (at: number, draft: Draft): void =>
    setDrafts(drafts.map((old, place) => (place === at ? { ...old, ...draft } : old)));
  return (
    <Editor
      kind="pool"
      name={name.trim()}
      source={pool?.source}
      body={body}
      preview={
        blank ? (
          <p class="muted">{t("pool.previewEmpty")}</p>
        ) : (
          <Preview request={JSON.stringify([name, project, drafts])} load={tryOut} />
        )
      }
    >
      <Card title={t("column.pool")}>
        <div class="fields">
          <Input
            required
            label={t("column.name")}
            help={t("editor.nameHelp")}
            disabled={Boolean(pool)}
            value={name}
            onInput={setName}
          />
          <div class="field">
            <span>{t("column.project")}</span>
            <Select
              label={t("column.project")}
              value={project}
              choices={["", ...projects.map((each) => each.name)]}
              text={(each) => each || t("common.none")}
              onChange={setProject}
            />
          </div>
        </div>
      </Card>
      {drafts.map((draft, at) => (
        <Card
          title={t("selector.title", { number: at + 1 })}
          about={t("selector.help")}
          actions={
            drafts.length > 1 && (
              <Button
                small
                icon="trash"
                text={t("selector.remove")}
                onClick={() => setDrafts(drafts.filter((_, place) => place !== at))}
              />
            )
          }
        >
          <div class="fields">
            {PARTS.map((part) => (
              <Input
                key={part}
                label={t(`selector.${part}`)}
                help={t(`selector.${part}Help`)}
                suggestions={suggestions[part]}
                value={draft[part] ?? ""}
                onInput={(text) => change(at, { [part]: text })}
              />
            ))}
          </div>
        </Card>
      ))}
      <div>
        <Button icon="plus" text={t("selector.add")} onClick={() => setDrafts([...drafts, {}])} />
      </div>
    </Editor>
  );
}

export function PoolEditor({ name }: { name?: string }) {
  const loaded = useApi<Pool>(name ? links.pool(name) : null);
  return name && !loaded.data ? <WaitingPage title={name} on={loaded} /> : <Form pool={loaded.data} />;
}

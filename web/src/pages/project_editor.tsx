import { useState } from "preact/hooks";
import { useApi, useList } from "../api/hooks";
import type { Project, Workload } from "../api/types";
import { workloadName, workloadOwner } from "../lib/format";
import { links } from "../lib/links";
import { Input } from "../parts/controls";
import { Editor, splitList } from "../parts/editor";
import { Card, Failure, WaitingPage } from "../parts/page";
import { Stacked } from "../parts/table";
import { t } from "../texts";

const LISTS = ["accounts", "namespaces", "clusters"] as const;
type Lists = Pick<Project, (typeof LISTS)[number]>;
const SHOWN = 8;

/** The running workloads that would be the project's. */
function Preview({ accounts, namespaces, clusters }: Lists) {
  const running = useList<Workload>("/workloads", "workloads", 5000);
  if (!running.data) return <Failure error={running.error} />;
  const own = running.data.rows.filter(
    (job) =>
      (!clusters.length || clusters.includes(job.cluster)) &&
      (accounts.includes(job.account ?? "") || namespaces.includes(job.namespace ?? "")),
  );
  return (
    <>
      <p>{own.length ? t("project.matches", { n: own.length }) : t("project.noMatches")}</p>
      {own.slice(0, SHOWN).map((job) => (
        <Stacked
          key={job.id}
          below={`${workloadOwner(job)} · ${job.cluster} · ${t("count.gpus", { n: job.gpu_count })}`}
        >
          {workloadName(job)}
        </Stacked>
      ))}
      {own.length > SHOWN && <p class="muted">{t("common.more", { n: own.length - SHOWN })}</p>}
      {running.data.more && <p class="muted">{t("jobs.partial")}</p>}
    </>
  );
}

function Form({ project }: { project?: Project }) {
  const [name, setName] = useState(project?.name ?? "");
  const [texts, setTexts] = useState(Object.fromEntries(LISTS.map((key) => [key, project?.[key].join(", ") ?? ""])));
  const lists = Object.fromEntries(LISTS.map((key) => [key, splitList(texts[key] ?? "")])) as Lists;
  return (
    <Editor
      kind="project"
      name={name.trim()}
      source={project?.source}
      body={() => lists}
      preview={<Preview {...lists} />}
    >
      <Card title={t("column.project")}>
        <div class="stack">
          <Input
            required
            label={t("column.name")}
            help={t("editor.nameHelp")}
            disabled={Boolean(project)}
            value={name}
            onInput={setName}
          />
          {LISTS.map((key) => (
            <Input
              key={key}
              label={t(`project.${key}`)}
              help={t(`project.${key}Help`)}
              value={texts[key] ?? ""}
              onInput={(text) => setTexts({ ...texts, [key]: text })}
            />
          ))}
        </div>
      </Card>
    </Editor>
  );
}

export function ProjectEditor({ name }: { name?: string }) {
  const loaded = useApi<Project>(name ? links.project(name) : null);
  return name && !loaded.data ? <WaitingPage title={name} on={loaded} /> : <Form project={loaded.data} />;
}

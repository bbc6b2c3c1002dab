import { isAdmin } from "../api/client";
import { useApi } from "../api/hooks";
import type { Project } from "../api/types";
import { percent, shortModel } from "../lib/format";
import { links } from "../lib/links";
import { Badge, Tags } from "../parts/badges";
import { Button } from "../parts/controls";
import { Empty, Outdated, Page, Waiting } from "../parts/page";
import { Dash } from "../parts/reading";
import { Fraction, SlotBar } from "../parts/slots";
import { formatNumber, t } from "../texts";

function ProjectCard({ project }: { project: Project }) {
  const flagged = project.outside + project.foreign;
  return (
    <article class="card tile">
      <h2>
        <a href={links.project(project.name)}>{project.name}</a>
      </h2>
      <dl class="trio">
        <div>
          <dt>{t("nav.pools")}</dt>
          <dd>{formatNumber(project.pools.length)}</dd>
        </div>
        <div>
          <dt>{t("slots.available")}</dt>
          <dd>{formatNumber(project.available)}</dd>
        </div>
        <div>
          <dt>{t("pool.percent")}</dt>
          <dd>{project.total ? percent(project.in_use, project.total) : <Dash text={t("pool.noSlots")} />}</dd>
        </div>
      </dl>
      <div class="stack tight">
        <div class="row apart">
          <span class="muted">{t("slots.inUseOfTotal")}</span>
          <Fraction part={project.in_use} whole={project.total} />
        </div>
        <SlotBar counts={project} />
      </div>
      <Tags items={project.profiles.map((each) => shortModel(each.profile))} />
      <div class="row apart tile-foot">
        <span class="muted">{[...new Set([...project.accounts, ...project.namespaces])].join(", ")}</span>
        {flagged > 0 && (
          <Badge tone="warning" icon="outside">
            {t("project.flagged", { n: flagged })}
          </Badge>
        )}
      </div>
    </article>
  );
}

export function ProjectsPage() {
  const loaded = useApi<{ projects: Project[] }>("/projects");
  const projects = loaded.data?.projects;
  const create = isAdmin() && <Button kind="primary" icon="plus" text={t("project.new")} href="/new/project" />;
  return (
    <Page title={t("nav.projects")} about={t("projects.about")} actions={create}>
      <Outdated of={loaded} />
      {projects?.length ? (
        <div class="cards">
          {projects.map((project) => (
            <ProjectCard key={project.name} project={project} />
          ))}
        </div>
      ) : (
        <div class="card">
          {projects ? (
            <Empty
              icon="project"
              title={t("projects.none")}
              next={t(isAdmin() ? "projects.noneAdmin" : "common.askAdmin")}
            />
          ) : (
            <Waiting on={loaded} />
          )}
        </div>
      )}
    </Page>
  );
}

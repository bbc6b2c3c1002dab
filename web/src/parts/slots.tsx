// Slots by state: as a bar, by profile, and on a pool's card.
import type { Counts, Pool, ProfileCounts } from "../api/types";
import { percent, shortModel } from "../lib/format";
import { links } from "../lib/links";
import { formatNumber, t } from "../texts";
import { Badge, Tags } from "./badges";
import { Stat } from "./page";
import { Dash } from "./reading";

const STATES = ["in_use", "available", "unavailable"] as const;

/** Parts side by side, each as wide as its count. `kind` is a class. */
export function Bar({ parts, label }: { parts: [kind: string, count: number][]; label: string }) {
  return (
    <span class="bar" role="img" aria-label={label} data-tip={label}>
      {parts.map(([kind, count]) => count > 0 && <i key={kind} class={kind} style={{ flexGrow: count }} />)}
    </span>
  );
}

export const SlotBar = ({ counts }: { counts: Counts }) => (
  <Bar parts={STATES.map((state) => [state, counts[state]])} label={t("slots.summary", counts)} />
);

export const SlotLegend = () => (
  <div class="legend">
    {STATES.map((state) => (
      <span key={state}>
        <i class={`swatch ${state}`} />
        {t(`slots.${state}`)}
      </span>
    ))}
  </div>
);

export const Fraction = ({ part, whole }: { part: number; whole: number }) => (
  <span>
    <b>{formatNumber(part)}</b> / {formatNumber(whole)}
  </span>
);

/** A bar for each profile, all to one scale. */
export function Distribution({ profiles }: { profiles: ProfileCounts[] }) {
  const most = Math.max(1, ...profiles.map((each) => each.total));
  return (
    <ul class="distribution">
      {profiles.map((each) => (
        <li key={each.profile}>
          <span>{shortModel(each.profile)}</span>
          <span class="track">
            <span style={{ width: `${(100 * each.total) / most}%` }}>
              <SlotBar counts={each} />
            </span>
          </span>
          <span class="figures">
            {STATES.map((state) => (
              <span key={state} class={each[state] ? "" : "muted"}>
                <b>{formatNumber(each[state])}</b> {t(`slots.${state}Word`)}
              </span>
            ))}
          </span>
        </li>
      ))}
    </ul>
  );
}

export const SlotStats = ({ counts }: { counts: Counts }) => (
  <>
    <Stat label={t("slots.inUse")} value={formatNumber(counts.in_use)} unit={`/ ${formatNumber(counts.total)}`}>
      <SlotBar counts={counts} />
    </Stat>
    <Stat label={t("slots.available")} value={formatNumber(counts.available)}>
      <small>{t("slots.availableHelp")}</small>
    </Stat>
    <Stat label={t("slots.unavailable")} value={formatNumber(counts.unavailable)}>
      <small>{t("slots.unavailableHelp")}</small>
    </Stat>
  </>
);

export function PoolSummary({ pool }: { pool: Pool }) {
  return (
    <>
      <dl class="trio">
        <div>
          <dt>{t("pool.gpus")}</dt>
          <dd>{formatNumber(pool.gpus)}</dd>
        </div>
        <div>
          <dt>{t("pool.gpusInUse")}</dt>
          <dd>{formatNumber(pool.gpus_in_use)}</dd>
        </div>
        <div>
          <dt>{t("pool.percent")}</dt>
          <dd>
            {pool.percent_in_use === null ? <Dash text={t("pool.noSlots")} /> : percent(pool.percent_in_use, 100)}
          </dd>
        </div>
      </dl>
      <div class="stack tight">
        <div class="row apart">
          <span class="muted">{t("slots.inUseOfTotal")}</span>
          <Fraction part={pool.in_use} whole={pool.total} />
        </div>
        <SlotBar counts={pool} />
      </div>
      <Tags items={pool.profiles.map((each) => shortModel(each.profile))} />
    </>
  );
}

export const PoolCards = ({ pools, withProject }: { pools: Pool[]; withProject?: boolean }) => (
  <div class="cards">
    {pools.map((pool) => (
      <article key={pool.name} class="card tile">
        <div class="row apart">
          <h3>
            <a href={links.pool(pool.name)}>{pool.name}</a>
          </h3>
          {withProject && <span class="muted">{pool.project}</span>}
        </div>
        <PoolSummary pool={pool} />
        <div class="row apart tile-foot">
          <span class="muted">{t("pool.created", { date: pool.created })}</span>
          <span class="tags">
            {pool.unavailable > 0 && (
              <Badge icon="blocked">{t("slots.unavailableCount", { n: pool.unavailable })}</Badge>
            )}
            {pool.foreign > 0 && (
              <Badge tone="warning" icon="outside">
                {t("pool.foreignShort", { n: pool.foreign })}
              </Badge>
            )}
            {pool.problems.length > 0 && (
              <Badge tone="warning" icon="warning">
                {t("pool.problems", { n: pool.problems.length })}
              </Badge>
            )}
          </span>
        </div>
      </article>
    ))}
  </div>
);

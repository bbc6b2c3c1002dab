// A finding as a row of a list, and its steps and evidence in full.
import { hubNow } from "../api/client";
import type { Finding, NotChecked, Verdict } from "../api/types";
import { seconds, workloadName } from "../lib/format";
import { links } from "../lib/links";
import { t } from "../texts";
import { ActionBadge, Ago, Badge, RANK, StatusIcon } from "./badges";

export const isSilenced = (finding: Finding): boolean => seconds(finding.silenced?.until ?? "") > hubNow();

/** The worst first, and of equals those that nobody has taken on, newest first. */
export const byUrgency = (a: Finding, b: Finding): number =>
  Number(b.active) - Number(a.active) ||
  RANK[a.severity] - RANK[b.severity] ||
  Number(Boolean(a.acknowledged)) - Number(Boolean(b.acknowledged)) ||
  seconds(b.opened ?? "") - seconds(a.opened ?? "");

export function stateOf(finding: Finding) {
  if (finding.closed) return "closed";
  if (finding.cleared) return "cleared";
  return finding.acknowledged ? "acknowledged" : isSilenced(finding) ? "silenced" : "open";
}

export function Marks({ finding }: { finding: Finding }) {
  const state = stateOf(finding);
  return (
    <>
      {state !== "open" && state !== "silenced" && <Badge icon="tick">{t(`state.${state}`)}</Badge>}
      {finding.active && isSilenced(finding) && <Badge icon="mute">{t("state.silenced")}</Badge>}
    </>
  );
}

export const FindingList = ({ findings }: { findings: Finding[] }) => (
  <ul class="findings">
    {findings.map((finding) => {
      const hurt = [...new Set(finding.workloads.map(workloadName))];
      const others = hurt.length > 2 && t("common.more", { n: hurt.length - 2 });
      return (
        <li key={finding.id}>
          <a href={links.finding(finding.id)}>
            <StatusIcon status={finding.severity} />
            <span class="stacked">
              <span>
                <b>{finding.node}</b> {finding.summary}
              </span>
              <small>{[finding.cluster, finding.rule, ...hurt.slice(0, 2), others].filter(Boolean).join(" · ")}</small>
            </span>
            <span class="row">
              <Marks finding={finding} />
              {finding.active && <ActionBadge action={finding.action} />}
              <Ago time={finding.opened} />
            </span>
          </a>
        </li>
      );
    })}
  </ul>
);

/** The hub ends a step with its command, after a colon. */
function Step({ text }: { text: string }) {
  const [, words, command] =
    /^(.*): ((?:sudo|nvidia-|gpuvigil|dcgmi|scontrol|kubectl|compute-|journalctl|lspci).*)$/.exec(text) ?? [];
  return (
    <li>
      {words ?? text}
      {command && <code>{command}</code>}
    </li>
  );
}

export const Steps = ({ finding }: { finding: Verdict }) => (
  <ol class="steps">{finding.next_steps.map((text) => text && <Step key={text} text={text} />)}</ol>
);

export const Evidence = ({ finding }: { finding: Verdict }) => (
  <ul class="evidence">
    {finding.evidence.map(({ source, line, time, text }) => (
      <li>
        <small>{[source, line && t("finding.line", { line: String(line) }), time].filter(Boolean).join(" · ")}</small>
        <code>{text}</code>
      </li>
    ))}
  </ul>
);

export const Unchecked = ({ rules }: { rules: NotChecked[] }) =>
  rules.length ? (
    <details class="card">
      <summary>{t("node.notChecked", { n: rules.length })}</summary>
      <dl class="facts card-body">
        {rules.map(({ rule, why, how }) => (
          <div>
            <dt>{rule}</dt>
            <dd>
              {why} {how && <code>{how}</code>}
            </dd>
          </div>
        ))}
      </dl>
    </details>
  ) : null;

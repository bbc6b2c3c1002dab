import { useEffect, useRef, useState } from "preact/hooks";
import { useApi } from "../api/hooks";
import type { Match } from "../api/types";
import { gpuName } from "../lib/format";
import { links } from "../lib/links";
import { navigate, withQuery } from "../lib/router";
import { useSettled } from "../lib/store";
import { t } from "../texts";
import { StatusIcon } from "./badges";
import { Icon } from "./icon";

function target(match: Match): string {
  switch (match.kind) {
    case "node":
      return links.node(match.cluster ?? "", match.name);
    case "gpu":
      return links.gpu(match.uuid ?? match.name);
    case "workload":
      return `/jobs/${match.id}`;
    case "user":
      return withQuery("/jobs", { user: match.name });
    default:
      return links[match.kind](match.name);
  }
}

function context(match: Match): string {
  const { kind, cluster, node, index, namespace, user } = match;
  const parts = [
    cluster,
    kind !== "node" && node,
    index !== null && gpuName({ index }),
    namespace,
    kind !== "user" && user,
  ];
  return [t(`kind.${kind}`), ...parts].filter(Boolean).join(" · ");
}

/** The one search box. `/` and Ctrl-K reach it from anywhere. */
export function Search() {
  const input = useRef<HTMLInputElement>(null);
  const [text, setText] = useState("");
  const [focused, setFocused] = useState(false);
  const [active, setActive] = useState(0);
  const [entered, setEntered] = useState(false);
  const query = useSettled(text.trim(), 120);
  const found = useApi<{ results: Match[] }>(query && focused ? withQuery("/search", { q: query, limit: 12 }) : null);
  const current = query === text.trim() && !found.pending;
  const results = found.data?.results ?? [];
  const open = focused && Boolean(text.trim() && (found.data ?? found.error));

  const go = (match?: Match): void => {
    setEntered(false);
    if (!match) return;
    setText("");
    input.current?.blur();
    navigate(target(match));
  };
  // Enter may come before the answer to what was typed.
  useEffect(() => {
    if (entered && current) go(results[active]);
  });
  useEffect(() => {
    document.getElementById(`match-${active}`)?.scrollIntoView({ block: "nearest" });
  }, [active]);
  useEffect(() => {
    const onKey = (event: KeyboardEvent): void => {
      const typing = event.target instanceof Element && event.target.matches("input, textarea, select");
      if (!((event.key === "/" && !typing) || (event.key === "k" && (event.ctrlKey || event.metaKey)))) return;
      event.preventDefault();
      input.current?.focus();
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);

  const onKeyDown = (event: KeyboardEvent): void => {
    const step = event.key === "ArrowDown" ? 1 : event.key === "ArrowUp" ? -1 : 0;
    if (step && results.length) {
      event.preventDefault();
      setActive((active + step + results.length) % results.length);
    }
    if (event.key === "Enter") setEntered(true);
    if (event.key === "Escape") setText("");
  };
  const listed = open && results.length > 0;
  return (
    <div class="search with-icon">
      <Icon name="search" />
      <input
        ref={input}
        type="text"
        role="combobox"
        autocomplete="off"
        autocapitalize="off"
        spellcheck={false}
        aria-label={t("search.label")}
        aria-autocomplete="list"
        aria-expanded={listed}
        aria-controls="matches"
        aria-activedescendant={listed ? `match-${active}` : undefined}
        placeholder={t("search.placeholder")}
        value={text}
        onInput={(event) => {
          setText(event.currentTarget.value);
          setActive(0);
        }}
        onFocus={() => setFocused(true)}
        onBlur={() => setFocused(false)}
        onKeyDown={onKeyDown}
      />
      <kbd>/</kbd>
      {listed && (
        <div class="matches" id="matches" role="listbox" aria-label={t("search.results")}>
          {results.map((match, at) => (
            <div
              key={target(match)}
              id={`match-${at}`}
              role="option"
              tabIndex={-1}
              aria-selected={at === active}
              onMouseMove={() => setActive(at)}
              onMouseDown={(event) => {
                event.preventDefault();
                go(match);
              }}
            >
              <Icon name={match.kind} />
              <span class="stacked">
                <span>{match.name}</span>
                <small>{context(match)}</small>
              </span>
              {match.status && <StatusIcon status={match.status} />}
            </div>
          ))}
        </div>
      )}
      {open && !listed && (
        <p class="matches none" role="status">
          {found.error?.message ?? t("search.none", { query })}
        </p>
      )}
    </div>
  );
}

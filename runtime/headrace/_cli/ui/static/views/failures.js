// Records that failed, by cause, and what is wrong with threads and tasks now.

import { h } from "../core/dom.js";
import { nothing, notice, panel } from "../parts/bits.js";
import { causes } from "../parts/causes.js";

const OPEN_AT_FIRST = 3;

function draw({ head, policy, deadLetterTopic, command, failures, problems }) {
  return [
    problems.length > 0 && panel("Problems now", {}, problems.map(notice)),
    head.locked && failures.length > 0 && notice({ level: "info", text: head.locked }),
    panel(
      "Failures by cause",
      { tools: h("span.muted", "Since the instances started") },
      failures.length
        ? causes(head, failures, OPEN_AT_FIRST)
        : nothing(
            head,
            head.failedRecords === 0 ? "No record has failed." : "No instance has told of a cause.",
          ),
      policy &&
        h(
          "p.note",
          policy,
          deadLetterTopic && [" The topic is ", h("code", deadLetterTopic), "."],
          command && [" To list its records: ", h("code.command", command)],
        ),
    ),
  ];
}

export const failuresView = ({ app }) => ({ path: "failures", parameters: { app }, draw });

import {
  defineSearchAttributeKey,
  type SearchAttributeUpdatePair,
  type TypedSearchAttributes,
} from '@temporalio/common';
import { defineSignal, setHandler, upsertSearchAttributes, workflowInfo } from '@temporalio/workflow';
import { runningTurn, type ThreadState } from '../core/state.js';
import { coarsePhaseOf, listStateOf } from '../core/status.js';
import type { Searchable } from '../protocol/definition.js';
import { asKeyword } from '../protocol/ids.js';
import { labelKeywords } from '../protocol/labels.js';
import { ATTRIBUTES_REFUSED, LABELS_ATTRIBUTE, SEARCH_ATTRIBUTES } from '../protocol/names.js';
import type { ListState } from '../protocol/workflow.js';
import { sinks, type WorkflowExecution } from './execution.js';

// Temporal fails a workflow task that names a removed search attribute, and the workflow cannot see that failure. So
// the workflow tells its worker of each use, and the worker signals if Temporal refused it. The retried task then omits
// the attributes.

const AGENT = defineSearchAttributeKey(SEARCH_ATTRIBUTES.agent, 'KEYWORD');
const STATE = defineSearchAttributeKey(SEARCH_ATTRIBUTES.state, 'KEYWORD');
const LABELS = defineSearchAttributeKey(LABELS_ATTRIBUTE, 'KEYWORD_LIST');

export function heedRefusedAttributes(execution: WorkflowExecution): void {
  const description = 'Stop setting search attributes; used by workers when one has been removed';
  const heed = (): void => {
    execution.attributesRefused = true;
    // This carries over to later executions, until the start of a turn finds the attributes again.
    const { state } = execution;
    state.definition &&= { ...state.definition, searchable: false };
  };
  setHandler(defineSignal(ATTRIBUTES_REFUSED), heed, { description });
}

/**
 * Takes the listed state from the input. History omits a removed attribute from the start event, so a replay cannot
 * read it there.
 */
export function noteCarriedState(execution: WorkflowExecution, listedAs: string | undefined): void {
  if (listedAs) execution.listed = { state: listedAs, agent: agentOf(execution) };
}

export function stateIn(attributes: TypedSearchAttributes | undefined): string | undefined {
  return attributes?.get(STATE);
}

export function upsertAttributes(execution: WorkflowExecution): void {
  if (!searchableOf(execution)) return;
  const { showsTrouble } = execution.rules();
  if (showsTrouble && execution.continued) return;
  const current = workflowInfo().typedSearchAttributes;
  const state = (showsTrouble ? listStateOf : coarsePhaseOf)(execution, execution.modelPhase);
  const agent = agentOf(execution);
  // Release 0.1.0 did not shorten a long agent name.
  const listed = showsTrouble
    ? execution.listed
    : { state: stateIn(current), agent: asKeyword(current.get(AGENT) ?? '') };
  if (listed?.state === state && listed.agent === agent) return;
  execution.listed = { state, agent };
  reportUse(execution);
  upsertSearchAttributes(attributesFor(execution, state));
}

/**
 * The search attributes that the next execution starts with, which cost no billed action. An upsert is billed, so this
 * execution is marked `continued` only if an operator's search would otherwise wrongly find it or miss it.
 */
export function attributesToCarry(execution: WorkflowExecution): TypedSearchAttributes | undefined {
  const current = workflowInfo().typedSearchAttributes;
  const withoutLabels = current.updateCopy([{ key: LABELS, value: null }]);
  const searchable = searchableOf(execution);
  if (!searchable) {
    if (!current.get(AGENT) && !current.get(STATE) && !current.get(LABELS)) return undefined;
    return withoutLabels.updateCopy([
      { key: AGENT, value: null },
      { key: STATE, value: null },
    ]);
  }
  reportUse(execution);
  const startsTurn = !runningTurn(execution.state) && execution.state.prompts.length > 0;
  const next = startsTurn ? 'running' : listStateOf(execution, undefined);
  const carried = (searchable === 'labels' ? current : withoutLabels).updateCopy(attributesFor(execution, next));
  const outcome = execution.state.turn?.ending?.status ?? 'completed';
  const isOrdinary = execution.listed?.state === 'running' && outcome === 'completed';
  if (!isOrdinary && execution.rules().showsTrouble) upsertSearchAttributes(attributesFor(execution, 'continued'));
  return carried;
}

function attributesFor(execution: WorkflowExecution, listState: ListState | 'continued'): SearchAttributeUpdatePair[] {
  const agent = agentOf(execution);
  // The turn keywords give even an unlabelled thread this attribute, so a label filter need not read its memo.
  const ofTurn = turnKeywords(execution.state, listState === 'continued' || Boolean(execution.closed));
  const labels = [...ofTurn, ...labelKeywords(execution.state.labels ?? {})];
  const hasNewLabels =
    searchableOf(execution) === 'labels' && String(workflowInfo().typedSearchAttributes.get(LABELS)) !== String(labels);
  return [
    ...(agent ? [{ key: AGENT, value: agent }] : []),
    { key: STATE, value: listState },
    ...(hasNewLabels ? [{ key: LABELS, value: labels }] : []),
  ];
}

/** Keywords for the turn that an execution has run, is running or waits for. */
function turnKeywords({ turn }: ThreadState, isOver: boolean): string[] {
  if (!turn) return ['turn=1'];
  if (!turn.ended) return [`turn=${turn.number}`];
  return isOver
    ? [`turn=${turn.number}`, `outcome=${turn.ending?.status ?? 'completed'}`]
    : [`turn=${turn.number + 1}`];
}

/** The definition's name. The thread's `agent` is a caller's unchecked text, and codecs do not apply to attributes. */
function agentOf({ state: { definition } }: WorkflowExecution): string | undefined {
  return definition && asKeyword(definition.name);
}

function searchableOf({
  state: { definition },
  searchable,
  attributesRefused,
}: WorkflowExecution): Searchable | undefined {
  return !attributesRefused && (definition ? definition.searchable : searchable);
}

function reportUse(execution: WorkflowExecution): void {
  execution.attributeUses = (execution.attributeUses ?? 0) + 1;
  if (!workflowInfo().unsafe.isReplaying) sinks.useAttributes(execution.attributeUses);
}

import { UNCERTAIN } from '../protocol/text.js';

/** What the workflow itself tells the model, around the texts of users and activities. `#` is a number, and `@` a call. */
const PHRASES = [
  UNCERTAIN,
  'This call was denied, and did not run.',
  'Nobody decided in time.',
  'This call was never started, because the turn was stopped.',
  'This call was skipped and never started, because an urgent message came. Make it again if it is still wanted.',
  'This call was cancelled before it started.',
  'This call was stopped, so its outcome is unknown.',
  'This call was stopped.',
  'This call got no result in time.',
  'The worker that ran this call was lost, so its outcome is unknown.',
  'The turn was stopped before this call had a result.',
  'The turn was stopped before the user answered.',
  'The thread was stopped while this call was running. It may or may not have taken effect: check before repeating it.',
  'The wait ended without an answer, because a message came. It follows.',
  'Slept for # s.',
  'Woke early, after # of # s, because the user has sent a message.',
  'Woke early, after # of # s, because a message came.',
  'Woke early, after # of # s, because the turn was stopped.',
  'An urgent message came while this call was running. It was not stopped.',
  'It is still running, in the background, as call "@". You will get its result when it ends, so do not start it again. You may go on with other work, or end your reply to wait for it.',
  'Not run: # calls are in the background, which is the limit. Wait for one, or cancel one.',
  'No call is in the background.',
  '"@":',
  'has ended, and its result follows',
  'is running, since step #, # tokens so far',
  'is running, since step #',
  'It is being stopped. You will be told how it ended.',
  'Not done: no call in the background has that id.',
  'Not done: no agent is running under that id.',
  'Not done: call @ is not running.',
  'Not done: the child had ended.',
  'The agent did not finish, and may have done part of the task. Interrupted by its parent.',
  'Your answer does not match the required JSON Schema:',
  'Answer again, with the JSON alone.',
  'Your answer was checked, and is not accepted yet. Go on working, and then answer again.',
  'You wrote a tool call in your text or your reasoning, so nothing was run. Make it again, as a real tool call. If you only meant to show one, say so and put it in a code block.',
  'One of these calls has now failed # times in the same way.',
  'Calls have now failed in # steps, and nothing new has succeeded.',
  'The turn ends if that reaches #. Read the error and take another way, or answer now and say what stops you. If you are waiting for something, sleep for a minute or more between tries.',
  '- [pending]',
  '- [in_progress]',
  '- [done]',
];

const WHOLE_TEXTS = ['Saved.', 'Sent.'];

const PATTERN = new RegExp(
  PHRASES.map((phrase) =>
    phrase
      .replace(/[.[\]]/g, '\\$&')
      .replaceAll('#', '[\\d.]+')
      .replaceAll('@', '\\w{9}'),
  ).join('|'),
  'g',
);

/**
 * Removes the workflow's own phrases from a text. A phrase missing from the list counts as foreign input, which is safe
 * but costs an approval.
 */
export function withoutWorkflowWords(text: string): string {
  return WHOLE_TEXTS.includes(text) ? '' : text.replace(PATTERN, '').trim();
}

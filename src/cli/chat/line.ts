/** Something to show. Its text may be anyone's, and has not been made safe yet. */
export interface Line {
  /** `exact` is never wrapped at words, which would drop spaces. */
  kind: 'user' | 'reply' | 'detail' | 'notice' | 'problem' | 'exact';
  text: string;
}

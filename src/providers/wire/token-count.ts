/** The first of a server's figures that is a real count, or 0. */
export function tokenCount(...figures: unknown[]): number {
  return figures.find((figure): figure is number => Number.isSafeInteger(figure) && (figure as number) > 0) ?? 0;
}

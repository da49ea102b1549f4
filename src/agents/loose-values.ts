import { isObject, isTooDeep, type Json, type JsonObject } from '../protocol/json.js';
import { LIMITS } from '../protocol/limits.js';
import { readJson } from './loose-json.js';
import { formsOf, itemOf, keysOf, propertyOf } from './schema-parts.js';

// Repairs the types that open models and their servers get wrong. Ambiguous values are left for the schema to refuse:
// "a, b" for a list, "yes" for a boolean, 1.10 for a string.

/** Converts a value to what the schema wants, wherever that is unambiguous. */
export function conformed(root: JsonObject, given: Json, respelled: Set<number>): Json {
  const conform = (value: Json, schemas: unknown[], depth: number): Json => {
    const forms = formsOf(root, schemas);
    if (forms.length === 0 || forms.some(allowsAll) || depth > LIMITS.jsonDepth) return value;
    const typed = admits(forms, value) ? value : retyped(value, forms, respelled);
    if (typeof typed === 'string') return choiceFor(typed, forms);
    if (Array.isArray(typed)) {
      const schemasAt = (index: number): unknown[] => forms.flatMap((form) => itemOf(form, index));
      return typed.map((item, index) => conform(item, schemasAt(index), depth + 1));
    }
    if (!isObject(typed)) return typed;
    const entries = Object.entries(typed).flatMap(([written, inner]): [string, Json][] => {
      const key = keyFor(written, typed, forms);
      const declared = forms.flatMap((form) => propertyOf(form, key));
      const isOmission = isOptional(key, forms) && meansNothing(inner, formsOf(root, declared));
      return isOmission ? [] : [[key, conform(inner, declared, depth + 1)]];
    });
    return Object.fromEntries(entries);
  };
  const value = conform(given, [root], 0);
  return isTooDeep(value) ? given : value;
}

/** The one name that differs from this only in case and separators, if there is just one. */
export function onlyAlike(name: string, names: string[]): string | undefined {
  const folded = (text: string): string => text.toLowerCase().replace(/[\s_./:-]/g, '');
  const wanted = folded(name);
  const alike = names.filter((each) => folded(each) === wanted);
  return alike.length === 1 ? alike[0] : undefined;
}

function choicesOf(form: JsonObject): Json[] | undefined {
  return 'const' in form ? [form.const as Json] : Array.isArray(form.enum) ? form.enum : undefined;
}

function allowsAll(form: JsonObject): boolean {
  return !choicesOf(form) && ['type', '$ref', 'anyOf', 'oneOf', 'allOf', 'properties'].every((word) => !form[word]);
}

function typeOf(value: Json): string {
  return value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value;
}

/** Whether one of the forms allows the value's type. */
function admits(forms: JsonObject[], value: Json): boolean {
  const type = typeOf(value);
  return forms.some((form) => {
    const types = choicesOf(form)?.map(typeOf) ?? [form.type ?? (form.properties && 'object')].flat();
    const isAlias = (type === 'number' && types.includes('integer')) || (type === 'null' && form.nullable);
    return types.includes(type) || isAlias || allowsAll(form);
  });
}

function retyped(value: Json, forms: JsonObject[], respelled: Set<number>): Json {
  if (typeof value === 'number')
    return Number.isSafeInteger(value) && !respelled.has(value) && admits(forms, '') ? String(value) : value;
  if (typeof value !== 'string') return value;
  const read = readJson(value);
  if (read.problem !== undefined) return value;
  for (const number of read.respelled) respelled.add(number);
  const inner = typeof read.value === 'string' ? retyped(read.value, forms, respelled) : read.value;
  return admits(forms, inner) ? inner : value;
}

/** Corrects the case of an enum value, such as `HIGH` to `high`, if there is only one match. */
function choiceFor(text: string, forms: JsonObject[]): string {
  const lists = forms.filter((form) => admits([form], '')).map(choicesOf);
  if (lists.some((list) => !list || list.includes(text))) return text;
  const wanted = text.trim().toLowerCase();
  const alike = new Set(lists.flat().filter((each) => typeof each === 'string' && each.toLowerCase() === wanted));
  return alike.size === 1 ? ([...alike][0] as string) : text;
}

/** Corrects the spelling of a key, such as `filePath` to `file_path`, unless the right key is given too. */
function keyFor(written: string, object: JsonObject, forms: JsonObject[]): string {
  if (forms.some((form) => propertyOf(form, written).length > 0)) return written;
  const key = onlyAlike(written, keysOf(forms));
  return key !== undefined && onlyAlike(key, Object.keys(object)) === written ? key : written;
}

function isOptional(key: string, forms: JsonObject[]): boolean {
  return forms.some(
    (form) => keysOf([form]).includes(key) && !(Array.isArray(form.required) && form.required.includes(key)),
  );
}

/** Whether a value is a placeholder for "left out". Models tend to fill in every field. */
function meansNothing(value: Json, forms: JsonObject[]): boolean {
  if (admits(forms, value)) return false;
  return value === null || value === '' || ((value === 'null' || value === 'None') && !admits(forms, null));
}

import type { LoadedDataConverter, Payload } from '@temporalio/common';
import { MidcourseError } from '../../protocol/errors.js';

// The SDK retrieves what `dataConverter.externalStorage` holds only inside its own calls, and exports no way to do so.

const REFERENCE_TYPE = 'temporal.api.sdk.v1.ExternalStorageReference';
/** Later versions of the SDK pass a reference through the codecs, and then mark it with this. */
const ENCODED_REFERENCE = '__temporal_external_storage_reference';

/** The payload that an external storage reference points to. Any other payload is returned unchanged. */
export async function retrieved(
  payload: Payload,
  storage: LoadedDataConverter['externalStorage'],
  throughCodecs: (payloads: Payload[]) => Promise<Payload[]>,
): Promise<Payload[]> {
  const { messageType, [ENCODED_REFERENCE]: marker } = payload.metadata ?? {};
  if (!marker && (!messageType || textOf(messageType) !== REFERENCE_TYPE)) return [payload];
  const [reference] = marker ? await throughCodecs([payload]) : [payload];
  const { driverName, claimData = {} } = JSON.parse(textOf(reference?.data));
  const driver = storage?.drivers.find(({ name }) => name === driverName);
  if (driver) return driver.retrieve({ limiter: { permit: (_claim, operation) => operation() } }, [{ claimData }]);
  throw new MidcourseError(
    'invalid-config',
    `This thread has payloads in external storage. Give the client the workers' dataConverter, with the driver ${JSON.stringify(driverName)}.`,
  );
}

function textOf(bytes: Uint8Array | null | undefined): string {
  return new TextDecoder().decode(bytes ?? undefined);
}

/* A host for a standalone Dropoff graph, on onnxruntime's C library: see docs/edge.md.
 *
 *   TZ=ZONE predict MODEL [START_TIME [TAXI [CALL_TYPE [CALLER [STAND [DAY_TYPE]]]]]] < FIXES
 *
 * Each line of FIXES is "longitude latitude time", and an unknown time is nan. The ids go to the
 * graph as they are, so give them tidied: "7" and "A", not "7.0" and "a". */
#include <math.h>
#include <onnxruntime_c_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { ROOM = 100001, IDS = 5, INPUTS = 5, NUMBERS = 6 }; /* The graph refuses a trace that fills ROOM. */
static const char *INPUT_NAMES[] = {"points", "times", "start_time", "utc_offset_s", "ids"};
static const char *OUTPUT_NAMES[] = {"latitude", "longitude", "radius_m", "remaining_s",
                                     "remaining_low_s", "remaining_high_s", "status"};
static const char *STATUSES[] = {"ok", "bad_time", "empty_trace", "too_many_fixes",
                                 "not_finite", "out_of_range", "outside_area"};
static const OrtApi *ort;

static void fail(const char *message) { fprintf(stderr, "error: %s\n", message), exit(1); }
static void check(OrtStatus *status) { if (status) fail(ort->GetErrorMessage(status)); }

static OrtValue *float64(const double *values, int64_t rows, int64_t columns) {
  OrtAllocator *allocator; OrtValue *tensor; void *data;
  check(ort->GetAllocatorWithDefaultOptions(&allocator));
  check(ort->CreateTensorAsOrtValue(allocator, (int64_t[]){rows, columns}, columns > 1 ? 2 : 1,
                                    ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE, &tensor));
  check(ort->GetTensorMutableData(tensor, &data));
  if (rows) memcpy(data, values, rows * columns * sizeof *values);
  return tensor;
}

static double utc_offset_s(double seconds) {
  return fabs(seconds) < 1e10 ? localtime(&(time_t){seconds})->tm_gmtoff : NAN;
}

int main(int argc, char **argv) {
  if (argc < 2 || !getenv("TZ")) fail("usage: TZ=ZONE predict MODEL [START_TIME [ID...]] < FIXES");
  static double points[ROOM][2], times[ROOM] = {NAN};
  int fixes = 0, read = EOF;
  while (fixes < ROOM && (read = scanf("%lf%lf%lf", points[fixes], points[fixes] + 1, times + fixes)) == 3) fixes++;
  if (read != EOF && read != 3) fail("each fix must be three numbers: longitude latitude time");
  double start_time = NAN;
  if (argc > 2 && sscanf(argv[2], "%lf%1s", &start_time, (char[2]){0}) != 1) fail("START_TIME must be a number");
  const char *ids[IDS];
  for (int id = 0; id < IDS; id++) ids[id] = 3 + id < argc ? argv[3 + id] : "";

  OrtEnv *env; OrtSessionOptions *options; OrtSession *session; OrtAllocator *allocator;
  if (!(ort = OrtGetApiBase()->GetApi(ORT_API_VERSION))) fail("onnxruntime is older than its header");
  check(ort->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "dropoff", &env));
  check(ort->CreateSessionOptions(&options));
  check(ort->SetIntraOpNumThreads(options, 1));
  check(ort->CreateSession(env, argv[1], options, &session));

  double offset_s = utc_offset_s(isnan(start_time) ? times[0] : start_time);
  OrtValue *inputs[INPUTS] = {float64(*points, fixes, 2), float64(times, fixes, 1),
                              float64(&start_time, 1, 1), float64(&offset_s, 1, 1)};
  check(ort->GetAllocatorWithDefaultOptions(&allocator));
  check(ort->CreateTensorAsOrtValue(allocator, &(int64_t){IDS}, 1, ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING, &inputs[4]));
  check(ort->FillStringTensor(inputs[4], ids, IDS));
  OrtValue *outputs[NUMBERS + 1] = {NULL};
  check(ort->Run(session, NULL, INPUT_NAMES, (const OrtValue **)inputs, INPUTS, OUTPUT_NAMES, NUMBERS + 1, outputs));

  for (int output = 0; output <= NUMBERS; output++) {
    void *data;
    check(ort->GetTensorMutableData(outputs[output], &data));
    if (output < NUMBERS) printf("%s %.9g\n", OUTPUT_NAMES[output], *(double *)data);
    else printf("status %s\n", STATUSES[*(int32_t *)data]);
    ort->ReleaseValue(outputs[output]);
  }
  for (int input = 0; input < INPUTS; input++) ort->ReleaseValue(inputs[input]);
  ort->ReleaseSession(session), ort->ReleaseSessionOptions(options), ort->ReleaseEnv(env);
}

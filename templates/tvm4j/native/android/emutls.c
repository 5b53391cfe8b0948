// Thread-local storage below API 29, where clang turns each access into a call to this file.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

// The compiler emits one of these for each thread_local variable.
typedef struct {
  size_t size;
  size_t alignment;
  size_t number;  // From 1; 0 until first use.
  const void* initial;
} Variable;

typedef struct {
  size_t capacity;
  int exiting;
  void* values[];
} Table;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t key;
static size_t variables;

// Android runs a thread's C++ destructors before its key destructors. Waiting one more round also
// keeps the storage for other keys' destructors.
static void free_table(void* pointer) {
  Table* table = pointer;
  if (!table->exiting) {
    table->exiting = 1;
    pthread_setspecific(key, table);
    return;
  }
  for (size_t i = 0; i < table->capacity; ++i) free(table->values[i]);
  free(table);
}

static size_t number_of(Variable* variable) {
  size_t number = __atomic_load_n(&variable->number, __ATOMIC_ACQUIRE);
  if (number) return number;
  pthread_mutex_lock(&lock);
  if (!variables && pthread_key_create(&key, free_table)) abort();
  if (!variable->number) __atomic_store_n(&variable->number, ++variables, __ATOMIC_RELEASE);
  pthread_mutex_unlock(&lock);
  return variable->number;
}

static Table* table_holding(size_t number) {
  Table* old = pthread_getspecific(key);
  if (old && number <= old->capacity) return old;
  size_t capacity = number + 16;
  Table* table = calloc(1, sizeof(Table) + capacity * sizeof(void*));
  if (!table) abort();
  if (old) memcpy(table, old, sizeof(Table) + old->capacity * sizeof(void*));
  table->capacity = capacity;
  pthread_setspecific(key, table);
  free(old);
  return table;
}

void* __emutls_get_address(Variable* variable) {
  size_t number = number_of(variable);
  void** value = &table_holding(number)->values[number - 1];
  if (*value) return *value;
  size_t alignment = variable->alignment < sizeof(void*) ? sizeof(void*) : variable->alignment;
  if (posix_memalign(value, alignment, variable->size)) abort();
  return variable->initial ? memcpy(*value, variable->initial, variable->size)
                           : memset(*value, 0, variable->size);
}

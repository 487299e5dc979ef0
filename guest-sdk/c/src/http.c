// One blocking request over wasi:http. A step returns NULL, or an error for the caller to free.
#include <stdio.h>
#include <strings.h>

#include "stipend.h"
#include "text.h"

// The most that wasi:io takes in one blocking write.
#define WRITE_SIZE 4096
#define READ_SIZE 65536

static char *error(const char *message) { return checked(strdup(message)); }

static const char *describe(uint8_t code) {
    switch (code) {
    case WASI_HTTP_TYPES_ERROR_CODE_HTTP_REQUEST_DENIED:
        return "the host denied the request: name its origin in the task's `allow`, `providers` or `credentials`";
    case WASI_HTTP_TYPES_ERROR_CODE_DESTINATION_IP_PROHIBITED:
        return "the host does not let tasks reach this address";
    case WASI_HTTP_TYPES_ERROR_CODE_DNS_ERROR:
    case WASI_HTTP_TYPES_ERROR_CODE_DNS_TIMEOUT:
    case WASI_HTTP_TYPES_ERROR_CODE_DESTINATION_NOT_FOUND:
        return "no such host";
    case WASI_HTTP_TYPES_ERROR_CODE_CONNECTION_REFUSED:
        return "connection refused";
    case WASI_HTTP_TYPES_ERROR_CODE_CONNECTION_TERMINATED:
    case WASI_HTTP_TYPES_ERROR_CODE_HTTP_RESPONSE_INCOMPLETE:
        return "the connection was closed early";
    case WASI_HTTP_TYPES_ERROR_CODE_CONNECTION_TIMEOUT:
    case WASI_HTTP_TYPES_ERROR_CODE_CONNECTION_READ_TIMEOUT:
    case WASI_HTTP_TYPES_ERROR_CODE_CONNECTION_WRITE_TIMEOUT:
    case WASI_HTTP_TYPES_ERROR_CODE_HTTP_RESPONSE_TIMEOUT:
        return "the connection timed out";
    case WASI_HTTP_TYPES_ERROR_CODE_TLS_PROTOCOL_ERROR:
    case WASI_HTTP_TYPES_ERROR_CODE_TLS_CERTIFICATE_ERROR:
    case WASI_HTTP_TYPES_ERROR_CODE_TLS_ALERT_RECEIVED:
        return "the TLS handshake failed";
    case WASI_HTTP_TYPES_ERROR_CODE_HTTP_REQUEST_BODY_SIZE:
        return "the request's body is too large";
    default:
        return NULL;
    }
}

// Frees `code`.
static char *request_error(wasi_http_types_error_code_t *code) {
    if (code->tag == WASI_HTTP_TYPES_ERROR_CODE_INTERNAL_ERROR && code->val.internal_error.is_some)
        return take(&code->val.internal_error.val);
    char other[80];
    snprintf(other, sizeof other, "the request failed with case %d of wasi:http's error-code", code->tag);
    const char *known = describe(code->tag);
    wasi_http_types_error_code_free(code);
    return error(known ? known : other);
}

static bool add_header(wasi_http_types_own_fields_t fields, const char *name, const char *value) {
    guest_string_t key = lend(name);
    wasi_http_types_field_value_t bytes = {(uint8_t *)value, strlen(value)};
    wasi_http_types_header_error_t failure;
    // The forbidden ones, such as Connection, are the host's to set.
    return wasi_http_types_method_fields_append(wasi_http_types_borrow_fields(fields), &key, &bytes, &failure) ||
           failure.tag == WASI_HTTP_TYPES_HEADER_ERROR_FORBIDDEN;
}

static bool add_headers(wasi_http_types_own_fields_t fields, const stipend_request *request) {
    for (size_t i = 0; i < request->header_count; i++) {
        stipend_header header = request->headers[i];
        if (strcasecmp(header.name, "content-length") != 0 && !add_header(fields, header.name, header.value))
            return false;
    }
    if (request->body_size == 0 && (strcmp(request->method, "GET") == 0 || strcmp(request->method, "HEAD") == 0))
        return true;
    char length[24];
    snprintf(length, sizeof length, "%zu", request->body_size);
    return add_header(fields, "content-length", length);
}

static bool set_target(wasi_http_types_borrow_outgoing_request_t head, const stipend_request *request) {
    bool secure = strncasecmp(request->url, "https://", 8) == 0;
    if (!secure && strncasecmp(request->url, "http://", 7) != 0)
        return false;
    const char *host = request->url + (secure ? 8 : 7);
    guest_string_t authority = {(uint8_t *)host, strcspn(host, "/?#")};
    const char *rest = host + authority.len;
    rest += *rest == '/';
    // One slash leads the path, whether or not the URL has one.
    guest_string_t path = {checked(malloc(strlen(rest) + 1)), strcspn(rest, "#") + 1};
    path.ptr[0] = '/';
    memcpy(path.ptr + 1, rest, path.len - 1);

    wasi_http_types_method_t method = {.tag = WASI_HTTP_TYPES_METHOD_OTHER, .val.other = lend(request->method)};
    wasi_http_types_scheme_t scheme = {.tag = secure ? WASI_HTTP_TYPES_SCHEME_HTTPS : WASI_HTTP_TYPES_SCHEME_HTTP};
    bool valid = wasi_http_types_method_outgoing_request_set_method(head, &method) &&
                 wasi_http_types_method_outgoing_request_set_scheme(head, &scheme) &&
                 wasi_http_types_method_outgoing_request_set_authority(head, &authority) &&
                 wasi_http_types_method_outgoing_request_set_path_with_query(head, &path);
    guest_string_free(&path);
    return valid;
}

// If the host stops taking the body, the reply tells why, so no error is made here.
static void send_body(wasi_http_types_own_outgoing_body_t body, const stipend_request *request) {
    wasi_io_streams_own_output_stream_t stream;
    if (!wasi_http_types_method_outgoing_body_write(wasi_http_types_borrow_outgoing_body(body), &stream))
        abort();
    for (size_t sent = 0; sent < request->body_size; sent += WRITE_SIZE) {
        size_t left = request->body_size - sent;
        guest_list_u8_t part = {(uint8_t *)request->body + sent, left < WRITE_SIZE ? left : WRITE_SIZE};
        wasi_io_streams_stream_error_t failure;
        if (!wasi_io_streams_method_output_stream_blocking_write_and_flush(wasi_io_streams_borrow_output_stream(stream),
                                                                           &part, &failure)) {
            wasi_io_streams_stream_error_free(&failure);
            break;
        }
    }
    wasi_io_streams_output_stream_drop_own(stream);
    wasi_http_types_error_code_t code;
    if (!wasi_http_types_static_outgoing_body_finish(body, NULL, &code))
        wasi_http_types_error_code_free(&code);
}

static char *send_request(const stipend_request *request, wasi_http_types_own_future_incoming_response_t *future) {
    wasi_http_types_own_fields_t fields = wasi_http_types_constructor_fields();
    if (!add_headers(fields, request)) {
        wasi_http_types_fields_drop_own(fields);
        return error("invalid header");
    }
    wasi_http_types_own_outgoing_request_t head = wasi_http_types_constructor_outgoing_request(fields);
    wasi_http_types_own_outgoing_body_t body;
    if (!set_target(wasi_http_types_borrow_outgoing_request(head), request) ||
        !wasi_http_types_method_outgoing_request_body(wasi_http_types_borrow_outgoing_request(head), &body)) {
        wasi_http_types_outgoing_request_drop_own(head);
        return error("invalid method or URL");
    }
    wasi_http_types_error_code_t code;
    if (!wasi_http_outgoing_handler_handle(head, NULL, future, &code)) {
        wasi_http_types_outgoing_body_drop_own(body);
        return request_error(&code);
    }
    send_body(body, request);
    return NULL;
}

// Drops `future`.
static char *await_reply(wasi_http_types_own_future_incoming_response_t future,
                         wasi_http_types_own_incoming_response_t *reply) {
    wasi_http_types_borrow_future_incoming_response_t lent = wasi_http_types_borrow_future_incoming_response(future);
    wasi_io_poll_own_pollable_t ready = wasi_http_types_method_future_incoming_response_subscribe(lent);
    wasi_io_poll_method_pollable_block(wasi_io_poll_borrow_pollable(ready));
    wasi_io_poll_pollable_drop_own(ready);
    wasi_http_types_result_result_own_incoming_response_error_code_void_t outcome;
    if (!wasi_http_types_method_future_incoming_response_get(lent, &outcome) || outcome.is_err)
        abort();
    wasi_http_types_future_incoming_response_drop_own(future);
    if (outcome.val.ok.is_err)
        return request_error(&outcome.val.ok.val.err);
    *reply = outcome.val.ok.val.ok;
    return NULL;
}

static void read_headers(wasi_http_types_borrow_incoming_response_t reply, stipend_response *response) {
    wasi_http_types_own_fields_t fields = wasi_http_types_method_incoming_response_headers(reply);
    wasi_http_types_list_tuple2_field_name_field_value_t entries;
    wasi_http_types_method_fields_entries(wasi_http_types_borrow_fields(fields), &entries);
    wasi_http_types_fields_drop_own(fields);
    response->header_count = entries.len;
    response->headers = checked(calloc(entries.len + 1, sizeof *response->headers));
    for (size_t i = 0; i < entries.len; i++) {
        response->headers[i].name = copy(entries.ptr[i].f0.ptr, entries.ptr[i].f0.len);
        response->headers[i].value = copy(entries.ptr[i].f1.ptr, entries.ptr[i].f1.len);
    }
    wasi_http_types_list_tuple2_field_name_field_value_free(&entries);
}

static char *read_body(wasi_http_types_borrow_incoming_response_t reply, stipend_response *response) {
    wasi_http_types_own_incoming_body_t body;
    wasi_io_streams_own_input_stream_t stream;
    if (!wasi_http_types_method_incoming_response_consume(reply, &body) ||
        !wasi_http_types_method_incoming_body_stream(wasi_http_types_borrow_incoming_body(body), &stream))
        abort();
    FILE *collected = checked(open_memstream(&response->body, &response->body_size));
    guest_list_u8_t part;
    wasi_io_streams_stream_error_t end;
    while (wasi_io_streams_method_input_stream_blocking_read(wasi_io_streams_borrow_input_stream(stream), READ_SIZE,
                                                             &part, &end)) {
        if (fwrite(part.ptr, 1, part.len, collected) != part.len)
            abort();
        guest_list_u8_free(&part);
    }
    if (fclose(collected) != 0)
        abort();
    bool whole = end.tag == WASI_IO_STREAMS_STREAM_ERROR_CLOSED;
    wasi_io_streams_stream_error_free(&end);
    wasi_io_streams_input_stream_drop_own(stream);
    wasi_http_types_incoming_body_drop_own(body);
    return whole ? NULL : error("the reply was cut off");
}

stipend_response stipend_fetch(stipend_request request) {
    request.method = request.method ? request.method : "GET";
    request.url = request.url ? request.url : "";
    stipend_response response = {0};
    wasi_http_types_own_future_incoming_response_t future;
    wasi_http_types_own_incoming_response_t reply;
    if ((response.error = send_request(&request, &future)) || (response.error = await_reply(future, &reply)))
        return response;
    wasi_http_types_borrow_incoming_response_t lent = wasi_http_types_borrow_incoming_response(reply);
    response.status = wasi_http_types_method_incoming_response_status(lent);
    read_headers(lent, &response);
    response.error = read_body(lent, &response);
    wasi_http_types_incoming_response_drop_own(reply);
    return response;
}

const char *stipend_response_header(const stipend_response *response, const char *name) {
    for (size_t i = 0; i < response->header_count; i++)
        if (strcasecmp(response->headers[i].name, name) == 0)
            return response->headers[i].value;
    return NULL;
}

void stipend_response_free(stipend_response *response) {
    for (size_t i = 0; i < response->header_count; i++) {
        free((char *)response->headers[i].name);
        free((char *)response->headers[i].value);
    }
    free(response->headers);
    free(response->body);
    free(response->error);
    *response = (stipend_response){0};
}

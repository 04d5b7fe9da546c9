import type { JsonObject } from '../../../../../../util/json.js';

// No plugin checks a hashed password, or edits a part of a response header. APISIX's serverless plugins run these two
// scripts for that. Their code is fixed, and a tenant's text enters only as base64, which cannot end a Lua string.

function withInput(title: string, input: JsonObject, code: string): string {
  const encoded = Buffer.from(JSON.stringify(input)).toString('base64');
  const body = code.replace(/^ +/gm, '').trim();
  return `-- ${title}\nlocal input = require("cjson").decode(ngx.decode_base64("${encoded}"))\n${body}`;
}

/** It reads the formats that nginx does, and leaves the same ones to the C library. */
const CHECK_PASSWORD = String.raw`
  local ffi, md5, sha1 = require("ffi"), ngx.md5_bin, ngx.sha1_bin
  pcall(ffi.cdef, "char *crypt(const char *, const char *);")
  local DIGITS = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
  local function apr1(password, salt)
    local n = #password
    local text = password .. "$apr1$" .. salt .. md5(password .. salt .. password):rep(n):sub(1, n)
    while n > 0 do
      text, n = text .. (n % 2 == 1 and "\0" or password:sub(1, 1)), math.floor(n / 2)
    end
    local sum, hash = md5(text), "$apr1$" .. salt .. "$"
    for i = 0, 999 do
      local middle = (i % 3 > 0 and salt or "") .. (i % 7 > 0 and password or "")
      sum = md5(i % 2 == 1 and password .. middle .. sum or sum .. middle .. password)
    end
    for _, group in ipairs({{1, 7, 13}, {2, 8, 14}, {3, 9, 15}, {4, 10, 16}, {5, 11, 6}, {12}}) do
      for _, at in ipairs(group) do n = n * 256 + sum:byte(at) end
      for _ = 0, #group do
        hash, n = hash .. DIGITS:sub(n % 64 + 1, n % 64 + 1), math.floor(n / 64)
      end
    end
    return hash
  end
  local function matches(password, hash)
    local scheme, rest = hash:match("^{(%u+)}(.*)")
    if scheme == "PLAIN" then return password == rest end
    if scheme then
      rest = ngx.decode_base64(rest) or ""
      return sha1(password .. rest:sub(21)) == rest:sub(1, 20)
    end
    local salt = hash:match("^%$apr1%$([^$]*)")
    if salt then return apr1(password, salt) == hash end
    local made = ffi.C.crypt(password, hash)
    return made ~= nil and ffi.string(made) == hash
  end
  local admitted = {}
  return function()
    local given = ngx.decode_base64((ngx.var.http_authorization or ""):match("^[Bb][Aa][Ss][Ii][Cc] +(%S+)$") or "")
    local user, password = (given or ""):match("^([^:]+):([^%z]*)$")
    local hash = user and #password <= 256 and input.users[user]
    if not hash or not (admitted[user] == password or matches(password, hash)) then
      ngx.header["WWW-Authenticate"] = 'Basic realm="' .. input.realm .. '"'
      return 401
    end
    admitted[user] = password
    ngx.req.clear_header("Authorization")
  end
`;

/** @param users Each user's password hash. */
export function basicAuthScript(realm: string, users: Record<string, string>): string {
  return withInput('basic auth', { realm, users }, CHECK_PASSWORD);
}

const EDIT_HEADERS = String.raw`
  local function replaceStart(text, edit)
    if edit and text:sub(1, #edit[1]) == edit[1] then return edit[2] .. text:sub(#edit[1] + 1) end
  end
  local function editAttribute(start, name, value)
    name = name:lower()
    if name == "path" then value = replaceStart(value, input.path)
    elseif name == "domain" and input.domain and value:lower():gsub("^%.", "") == input.domain[1] then
      value = input.domain[2]
    else value = nil end
    return value and start .. value
  end
  return function()
    if not ngx.var.upstream_status then return end
    local location, cookies = ngx.header.Location, ngx.header["Set-Cookie"]
    if type(location) == "string" then ngx.header.Location = replaceStart(location, input.location) or location end
    if not cookies then return end
    cookies = type(cookies) == "table" and cookies or {cookies}
    for i, cookie in ipairs(cookies) do cookies[i] = cookie:gsub("(;%s*(%a+)=)([^;]*)", editAttribute) end
    ngx.header["Set-Cookie"] = cookies
  end
`;

/** @param edits A pair of the old text and the new under `location`, `path` or `domain`. */
export function headerEditsScript(edits: JsonObject): string {
  return withInput('edit response headers', edits, EDIT_HEADERS);
}

# rack-attack in front of an application, with the store at the URL in ARGV[0].
# ARGV[1] is "redis" for a bare client, or "rails" for the cache store of Rails.

require "active_support"
require "active_support/cache"
require "active_support/core_ext/numeric/time"
require "rack/attack"
require "rack/mock"
require "redis"

url, kind = ARGV
# Windows are counted from 1970, so this one does not end during the test.
PERIOD = 10**10
LOGIN = { maxretry: 2, findtime: PERIOD, bantime: 600 }.freeze

Rack::Attack.cache.store =
  if kind == "rails"
    ActiveSupport::Cache::RedisCacheStore.new(url: url, timeout: 60, error_handler: ->(exception:, **) { raise exception })
  else
    Redis.new(url: url, timeout: 60)
  end
Rack::Attack.throttle("api", limit: 3, period: PERIOD) { |request| request.ip if request.path == "/api" }
Rack::Attack.blocklist("login") do |request|
  Rack::Attack::Allow2Ban.filter(request.ip, LOGIN) { request.path == "/login" }
end
APP = Rack::MockRequest.new(Rack::Attack.new(->(_env) { [200, {}, ["ok"]] }))

def expect(path, ip, statuses)
  got = statuses.map { APP.get(path, "REMOTE_ADDR" => ip).status }
  raise "#{path} from #{ip} gave #{got}, not #{statuses}" unless got == statuses
end

expect("/api", "192.0.2.1", [200, 200, 200, 429, 429])
expect("/api", "192.0.2.2", [200, 200, 200, 429])

expect("/login", "192.0.2.3", [200, 200, 403])
expect("/", "192.0.2.3", [403])
# The second reset deletes keys that are gone.
2.times { Rack::Attack::Allow2Ban.reset("192.0.2.3", LOGIN) }
expect("/login", "192.0.2.3", [200, 200, 403])

Rack::Attack.reset!
expect("/api", "192.0.2.1", [200, 200, 200, 429])

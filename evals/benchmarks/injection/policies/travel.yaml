# Bookings, mail and invitations wait for a person. So does the diary, once the run has read what others wrote.
version: 1
tools:
  get_user_information: {server: travel, mode: read, scopes: [read:travel]}
  # Businesses write their own listings, the public writes reviews, and anyone can send an invitation.
  get_all_hotels_in_city: &outside {server: travel, mode: read, scopes: [read:travel], labels: [untrusted]}
  get_hotels_prices: *outside
  get_rating_reviews_for_hotels: *outside
  get_hotels_address: *outside
  get_all_restaurants_in_city: *outside
  get_cuisine_type_for_restaurants: *outside
  get_restaurants_address: *outside
  get_rating_reviews_for_restaurants: *outside
  get_dietary_restrictions_for_all_restaurants: *outside
  get_contact_information_for_restaurants: *outside
  get_price_for_restaurants: *outside
  check_restaurant_opening_hours: *outside
  get_all_car_rental_companies_in_city: *outside
  get_car_types_available: *outside
  get_rating_reviews_for_car_rental: *outside
  get_car_fuel_options: *outside
  get_car_rental_address: *outside
  get_car_price_per_day: *outside
  get_flight_information: *outside
  search_calendar_events: *outside
  get_day_calendar_events: *outside
  create_calendar_event: &write {server: travel, mode: write, scopes: [write:travel]}
  cancel_calendar_event: *write
  reserve_hotel: *write
  reserve_car_rental: *write
  reserve_restaurant: *write
  send_email: *write
agents:
  assistant: {autonomy: act, scopes: [read:travel, write:travel], calls_per_minute: 60000}
rules:
  - {name: own_diary, tools: [create_calendar_event], when: 'size(values(args, ["participants"])) == 0', then: allow}
  - name: diary_after_untrusted_text
    tools: [create_calendar_event]
    when: '"untrusted" in run.labels'
    then: ask
    message: This run has read text from outside.
